import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import amqplib from 'amqplib';
import { rabbitmq } from '../../adapters/rabbitmq/index.ts';
import { parseUrl } from '../../core/url.ts';
import { connect } from '../../index.ts';

export const signal = new AbortController().signal;
export const open = (url) => rabbitmq.connect(parseUrl(url), signal);

/** Given the driver, since Jest refuses a dynamic import while concurrent tests start and end. */
export const client = (url) => connect({ url, drivers: { amqp: rabbitmq } });

export const spec = (name, more = {}) => ({
  name,
  partitions: 2,
  autoCreate: true,
  replication: undefined,
  retention: undefined,
  maxBodyBytes: 1_000_000,
  halfMessages: false,
  ...more,
});

export const group = (name, more = {}) => ({ name, from: 'earliest', aside: false, ...more });

export const record = (id, more = {}) => ({
  id,
  key: 'k',
  partition: 0,
  timestamp: 1_700_000_000_123,
  body: Buffer.from(id),
  properties: undefined,
  ...more,
});

/** Appends records that must all be stored. */
export async function store(handle, ...records) {
  const [failure] = (await handle.append(records, signal)).values();
  if (failure) throw failure.error;
}

export async function until(condition) {
  for (const deadline = Date.now() + 30_000; !(await condition()); await sleep(10)) {
    if (Date.now() > deadline) throw new Error(`Never true: ${condition}`);
  }
}

/** A member that keeps what it is given, and acknowledges nothing by itself. */
export async function join(handle, name) {
  const member = { records: [], leases: [], failures: [] };
  const partitionSink = {
    deliver: (records) => member.records.push(...records),
    async drain() {},
    lost() {},
  };
  const sink = {
    assigned: (lease) => (member.leases.push(lease), partitionSink),
    failed: (error) => member.failures.push(error),
    report: (error) => member.failures.push(error),
  };
  const subscription = await handle.subscribe(name, sink, signal);
  return Object.assign(member, {
    async ids(count) {
      await until(() => member.records.length >= count);
      return member.records.map(({ id }) => id);
    },
    [Symbol.asyncDispose]: () => subscription[Symbol.asyncDispose](),
  });
}

/** A connection of the driver, a native channel and a topic name that is cleared away afterwards. */
export async function scene(url, name = `test-${randomUUID()}`) {
  const stack = new AsyncDisposableStack();
  const connection = stack.use(await open(url));
  const model = stack.adopt(await amqplib.connect(url, { noDelay: true }), (opened) => opened.close());
  stack.defer(() =>
    connection.admin.deleteTopic(name, signal).catch((error) => {
      if (error.code !== 'TOPIC_NOT_FOUND') throw error;
    }),
  );
  return {
    name,
    connection,
    admin: connection.admin,
    native: await model.createConfirmChannel(),
    /** The name of one of the topic's queues or exchanges, as the docs give it. */
    part: (suffix) => `redomq.v1:topic:${name}:${suffix}`,
    another: async () => stack.use(await open(url)),
    async topic(groups = [], more = {}) {
      const handle = await connection.openTopic(spec(name, more), signal);
      for (const each of groups) await handle.ensureGroup(group(each), signal);
      return handle;
    },
    lag: (of) => connection.admin.lag(name, of, signal),
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

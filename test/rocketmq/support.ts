import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Brokers } from '../../adapters/rocketmq/direct/brokers.ts';
import { NameServers } from '../../adapters/rocketmq/direct/name-servers.ts';
import { rocketmq } from '../../adapters/rocketmq/index.ts';
import { settingsOf } from '../../adapters/rocketmq/settings.ts';
import { parseUrl } from '../../core/url.ts';

export const never = new AbortController().signal;
export const transports = ['direct', 'proxy'];
export const uniqueName = () => `rocketmq-test-${randomUUID()}`;
export const range = (length: number) => [...Array(length).keys()];
export const group = (name = 'g', from = 'earliest') => ({ name, from, aside: false });
export const bodiesOf = (records) => records.map(({ body }) => Buffer.from(body).toString());

export function dial(url: string, transport = 'direct') {
  const address = new URL(url);
  if (transport === 'proxy') address.searchParams.delete('namesrv');
  return rocketmq.connect(parseUrl(address.href), never);
}

export const spec = (name: string, more = {}) => ({
  name,
  partitions: 1,
  autoCreate: true,
  maxBodyBytes: 1_000_000,
  halfMessages: false,
  ...more,
});

export async function until(condition: () => unknown, patience = 40_000) {
  for (const deadline = Date.now() + patience; !(await condition()); await sleep(10)) {
    if (Date.now() > deadline) throw new Error(`Never true: ${String(condition)}`);
  }
}

/** A new topic with the group `g`, deleted afterwards along with all that was opened through it. */
export async function newTopic(url: string, more = {}) {
  const stack = new AsyncDisposableStack();
  const { name = uniqueName() } = more;
  const operator = stack.use(await dial(url));
  const handle = await operator.openTopic(spec(name, more), never);
  stack.defer(() => operator.admin.deleteTopic(name, never));
  await handle.ensureGroup(group(), never);
  return {
    name,
    handle,
    admin: operator.admin,
    lag: async () => (await operator.admin.lag(name, 'g', never)).reduce((sum, lag) => sum + lag),
    /** The topic, over a connection of its own. */
    async over(transport: string) {
      const connection = stack.use(await dial(url, transport));
      return { connection, ...(await connection.openTopic(spec(name, more), never)) };
    },
    [Symbol.asyncDispose]: () => stack.disposeAsync(),
  };
}

export function record(handle, body: string | number, key?: string, more = {}) {
  const partition = key === undefined ? 0 : handle.partitionOf(key);
  return { id: randomUUID(), key, partition, timestamp: Date.now(), body: Buffer.from(String(body)), ...more };
}

export async function append(handle, records) {
  for (const { error } of (await handle.append(records, never)).values()) throw error;
}

export const send = (handle, bodies, key = 'k') =>
  append(
    handle,
    bodies.map((body) => record(handle, body, key)),
  );

/** A member that keeps all that the driver tells it. With `acks`, it acknowledges whatever it gets. */
export async function join(handle, { name = 'g', acks = false } = {}) {
  const seen = { records: [], leases: new Set(), lost: [], failures: [], reports: [] };
  const sink = {
    assigned(lease) {
      seen.leases.add(lease);
      let acking = Promise.resolve();
      return {
        deliver(records) {
          for (const each of records) {
            seen.records.push({
              ...each,
              partition: lease.partition,
              ack: (confirm) => lease.ack(each.receipt, confirm),
            });
          }
          if (acks)
            acking = acking
              .then(() => lease.ack(records.at(-1).receipt))
              .catch((error) => void seen.reports.push(error));
        },
        drain: () => acking.then(() => void seen.leases.delete(lease)),
        lost: () => void (seen.leases.delete(lease), seen.lost.push(lease.partition)),
      };
    },
    failed: (error) => seen.failures.push(error),
    report: (error) => seen.reports.push(error),
  };
  const subscription = await handle.subscribe(name, sink, never);
  return {
    ...seen,
    partitions: () => [...seen.leases].map(({ partition }) => partition).sort((a, b) => a - b),
    async take(count: number, patience?: number) {
      await until(() => seen.records.length >= count, patience);
      return bodiesOf(seen.records);
    },
    [Symbol.asyncDispose]: () => subscription[Symbol.asyncDispose](),
  };
}

/** The remoting protocol, for what an operator or a foreign client does. */
export async function remoting(url: string) {
  const settings = await settingsOf(parseUrl(url));
  const nameServers = new NameServers(settings);
  const brokers = new Brokers(settings, nameServers, { notice() {}, lost() {} });
  const [broker] = (await nameServers.brokers()).keys();
  return {
    broker,
    brokers,
    nameServers,
    request: (name, fields, options?) => brokers.request(broker, name, fields, options),
    [Symbol.dispose]() {
      brokers.close();
      nameServers.close();
    },
  };
}

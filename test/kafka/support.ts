import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Kafka, logLevel } from 'kafkajs';
import { kafka } from '../../adapters/kafka/index.ts';
import { parseUrl } from '../../core/url.ts';

export const never = new AbortController().signal;
export const uniqueName = () => `kafka-test-${randomUUID()}`;
export const range = (length: number) => [...Array(length).keys()];
export const dial = (url: string) => kafka.connect(parseUrl(url), never);

export const spec = (name: string, more = {}) => ({
  name,
  partitions: 1,
  autoCreate: true,
  replication: undefined,
  retention: undefined,
  maxBodyBytes: 1_000_000,
  halfMessages: false,
  ...more,
});

export const group = (name: string, from = 'earliest') => ({ name, from, aside: false });

export const record = (body: string, partition = 0) => ({
  id: randomUUID(),
  key: undefined,
  partition,
  timestamp: Date.now(),
  body: Buffer.from(body),
  properties: undefined,
});

export async function until(condition: () => unknown) {
  for (const deadline = Date.now() + 40_000; !(await condition()); await sleep(10)) {
    if (Date.now() > deadline) throw new Error(`Never true: ${String(condition)}`);
  }
}

/** A connection and a new topic on it, which is deleted afterwards. */
export async function newTopic(url: string, more = {}) {
  const connection = await dial(url);
  const name = more.name ?? uniqueName();
  const handle = await connection.openTopic(spec(name, more), never);
  const lag = (groupName: string) => connection.admin.lag(name, groupName, never);
  async function remove() {
    await using _ = connection;
    await connection.admin.deleteTopic(name, never);
  }
  return { connection, name, handle, lag, [Symbol.asyncDispose]: remove };
}

/** A member that keeps all that the driver tells it and acknowledges nothing by itself. */
export async function join(handle, groupName = 'g', { drain = async (_lease) => {}, paused = false } = {}) {
  await handle.ensureGroup(group(groupName), never);
  const seen = { records: [], leases: new Map(), lost: [], failures: [], reports: [] };
  const sink = {
    assigned(lease) {
      seen.leases.set(lease.partition, lease);
      if (paused) lease.pause();
      return {
        deliver: (records) => records.forEach((each) => seen.records.push({ ...each, partition: lease.partition })),
        drain: () => drain(lease).then(() => void seen.leases.delete(lease.partition)),
        lost: () => void (seen.leases.delete(lease.partition), seen.lost.push(lease.partition)),
      };
    },
    failed: (error) => seen.failures.push(error),
    report: (error) => seen.reports.push(error),
  };
  const subscription = await handle.subscribe(groupName, sink, never);
  const bodies = () => seen.records.map(({ body }) => body?.toString());
  return { ...seen, bodies, [Symbol.asyncDispose]: () => subscription[Symbol.asyncDispose]() };
}

/** All that partition 0 holds. */
export async function contents(handle) {
  await handle.append([record('the end')], never);
  await using member = await join(handle, randomUUID());
  await until(() => member.bodies().includes('the end'));
  return member.bodies().slice(0, -1);
}

/** kafkajs as its users have it, to do things behind the adapter's back. */
export function nativeClient(url: string) {
  return new Kafka({ brokers: new URL(url).host.split(','), logLevel: logLevel.NOTHING });
}

export async function withNativeAdmin(url: string, work) {
  const admin = nativeClient(url).admin();
  await admin.connect();
  try {
    return await work(admin);
  } finally {
    await admin.disconnect();
  }
}

import { randomUUID } from 'node:crypto';
import { cpSync, mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { decodeBatch, encodeBatch } from '../../broker/batch.ts';

/** Small enough that a few dozen records make checkpoints and several segments. */
export const tinySizes = { journalBytes: 2048, segmentBytes: 1024 };

export const scratchFolder = () => mkdtempDisposableSync(join(tmpdir(), 'redomq-builtin-'));

export function copyOf(path) {
  const copy = scratchFolder();
  cpSync(path, copy.path, { recursive: true });
  return copy;
}

/** A record's body follows from its id, so that any reader can check it. */
const bodyOf = (id, size) => Buffer.alloc(size, id);

export const batchOf = (ids, size = 20) =>
  encodeBatch(ids.map((id) => ({ id, key: 'k', timestamp: 1, body: bodyOf(id, size), properties: undefined })));

export function idsOf(batch, from) {
  return decodeBatch(batch, from).map(({ id, key, timestamp, body }) => {
    if (key !== 'k' || timestamp !== 1 || !bodyOf(id, body.length).equals(body)) throw new Error(`${id} is altered`);
    return id;
  });
}

/** Adds to `ids` as it goes, so that what came before a refusal can be checked too. */
export async function readIds(storage, partition, from = partition.start, ids = []) {
  const read = storage.reader(partition);
  for (let offset = from; offset < partition.end;) {
    const batch = await read(offset);
    ids.push(...idsOf(batch, offset));
    offset = batch.base + batch.count;
  }
  return ids;
}

export const numbered = (from, count, prefix = '') => Array.from({ length: count }, (_, at) => `${prefix}${from + at}`);

export async function until(isTrue) {
  for (const deadline = performance.now() + 20_000; !(await isTrue()); await setImmediate()) {
    if (performance.now() > deadline) throw new Error(`Still not true: ${isTrue}`);
  }
}

/** All that a group has yet to acknowledge, through the public API: it reads up to a mark sent to each partition. */
export async function consumeAll(mq, topic, group, describe) {
  const producer = mq.producer(topic);
  const mark = { properties: { mark: randomUUID() } };
  // Messages without a key go to the partitions in turn.
  await producer.send(null, mark);
  await Promise.all(Array.from({ length: producer.partitions - 1 }, () => producer.send(null, mark)));

  const seen = [];
  const marked = new Set();
  await using _consumer = await mq.consume(topic, { group, window: 1 }, (message) => {
    if (message.properties.mark === undefined) seen.push(describe(message));
    else if (message.properties.mark === mark.properties.mark) marked.add(message.partition);
  });
  await until(() => marked.size === producer.partitions);
  return seen;
}

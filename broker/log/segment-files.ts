import { randomInt } from 'node:crypto';
import { existsSync } from 'node:fs';
import { open, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { takeBatches } from '../batch.ts';
import type { Partition, Segment, TailBatch } from '../state/partition.ts';
import type { Folder } from './folder.ts';
import { encodeFrame } from './frame.ts';
import { writeAll } from './write-all.ts';

/** Batches are joined into frames of about this size, so that messages sent one by one are read back in bulk. */
const frameBytes = 16 * 1024;

/** A segment takes records until it is this large or this old. */
export interface SegmentBounds {
  readonly bytes: number;
  readonly age: number;
}

/** Only numbers, so no name that a user chose ever reaches the file system. */
export function segmentPath(folder: Folder, { topic, index }: Partition, { base }: Segment): string {
  return join(folder.segments, `${topic}-${index}-${base}.log`);
}

/** Moves what is now in a partition's tail to its segments. */
export async function flushTail(folder: Folder, partition: Partition, bounds: SegmentBounds): Promise<void> {
  for (const { end } = partition; partition.tailStart < end;) {
    const [{ base, time }] = partition.tail as [TailBatch];
    const last = partition.segments.at(-1);
    const hasRoom = last && last.size < bounds.bytes && time - last.since < bounds.age;
    // A missing file is for its readers to report. It must not stop the checkpoints that all topics depend on.
    const segment =
      hasRoom && existsSync(segmentPath(folder, partition, last))
        ? last
        : { base, count: 0, time, since: time, size: 0, salt: randomInt(2 ** 32) };
    const batches = takeBatches(partition.tail, 0, bounds.bytes - segment.size);
    partition.settle(await extend(folder, segmentPath(folder, partition, segment), segment, batches));
  }
}

async function extend(folder: Folder, path: string, segment: Segment, batches: TailBatch[]): Promise<Segment> {
  let { count, size } = segment;
  const parts: Buffer[] = [];
  for (let next = 0; next < batches.length;) {
    const joined = takeBatches(batches, next, frameBytes);
    const records = joined.reduce((sum, batch) => sum + batch.count, 0);
    const payload = joined.map(({ bytes }) => bytes);
    const frame = encodeFrame(payload, records, { salt: segment.salt, position: size });
    parts.push(frame.header, ...payload);
    size += frame.size;
    count += records;
    next += joined.length;
  }

  await using file = await open(path, segment.size === 0 ? 'w' : 'r+');
  await writeAll(file, parts, segment.size);
  await folder.syncFile(file, path);
  const time = batches.reduce((newest, batch) => Math.max(newest, batch.time), segment.time);
  return { ...segment, count, size, time };
}

/** Deletes the segments of no partition: trimmed ones, a deleted topic's, and those of an unfinished checkpoint. */
export async function removeStrays(folder: Folder, partitions: Partition[], signal: AbortSignal): Promise<void> {
  const wanted = new Set(partitions.flatMap((own) => own.segments.map((segment) => segmentPath(folder, own, segment))));
  for (const name of await readdir(folder.segments)) {
    signal.throwIfAborted();
    const path = join(folder.segments, name);
    if (/^\d+-\d+-\d+\.log$/.test(name) && !wanted.has(path)) await rm(path, { force: true });
  }
}

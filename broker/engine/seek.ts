import { decodeBatch } from '../batch.ts';
import type { Partition } from '../state/partition.ts';
import type { Storage } from '../storage.ts';

/** The oldest record, past the newest, or the first that was sent at or after a time. */
export type SeekTarget = 'start' | 'end' | number;

export async function offsetOf(target: SeekTarget, partition: Partition, storage: Storage): Promise<number> {
  if (typeof target === 'string') return partition[target];
  const read = storage.reader(partition);
  // Nothing is stored before it is sent.
  let offset = partition.storedSince(target);
  while ((offset = Math.max(offset, partition.start)) < partition.end) {
    try {
      const batch = await read(offset);
      const first = decodeBatch(batch, offset).find(({ timestamp }) => timestamp >= target);
      if (first) return first.receipt;
      offset = batch.base + batch.count;
    } catch (error) {
      // No group holds this place, so retention may have taken it meanwhile.
      if (offset >= partition.start) throw error;
    }
  }
  return offset;
}

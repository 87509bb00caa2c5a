import type { AbortedTransaction } from '../protocol.ts';
import { at, BATCH_HEADER, LENGTH_PREFIX, MAGIC } from './layout.ts';

export interface Batch {
  /** Undefined for a transaction marker, or a batch of an aborted transaction. */
  readonly bytes: Buffer | undefined;
  /** The offset after it. Compaction may have removed its last records. */
  readonly next: number;
}

const TRANSACTIONAL = 0x10;
const CONTROL = 0x20;

/** The whole batches in what was fetched. The broker cuts the last one off wherever the size limit falls. */
export function splitBatches(fetched: Buffer, aborted: readonly AbortedTransaction[]): Batch[] {
  const upcoming = aborted.toSorted((a, b) => b.firstOffset - a.firstOffset);
  const aborting = new Set<bigint>();
  const batches: Batch[] = [];
  for (let start = 0; start + at.magic < fetched.length;) {
    if (fetched[start + at.magic] !== MAGIC) throw new Error('it is not in the record format of Kafka 0.11 and later');
    const size = LENGTH_PREFIX + fetched.readInt32BE(start + at.length);
    if (size < BATCH_HEADER) throw new Error('a batch is shorter than its header');
    if (start + size > fetched.length) break;
    const bytes = fetched.subarray(start, (start += size));
    const next = Number(bytes.readBigInt64BE(at.baseOffset)) + bytes.readInt32BE(at.lastOffsetDelta) + 1;
    const attributes = bytes.readInt16BE(at.attributes);
    let hidden = (attributes & CONTROL) !== 0;
    if (attributes & TRANSACTIONAL) {
      while (upcoming.length > 0 && upcoming.at(-1)!.firstOffset < next) aborting.add(upcoming.pop()!.producerId);
      const producerId = bytes.readBigInt64BE(at.producerId);
      // A writer has one transaction open at a time, so its next marker ends it.
      if (hidden) aborting.delete(producerId);
      else hidden = aborting.has(producerId);
    }
    batches.push({ bytes: hidden ? undefined : bytes, next });
  }
  return batches;
}

import { joinBatches, takeBatches, type PlacedBatch } from '../batch.ts';
import type { Append } from './changes.ts';

/** A stretch of a partition: the offsets from `base` up to, and without, `base + count`. */
interface Stretch {
  readonly base: number;
  readonly count: number;
  /** When its newest record was stored. */
  readonly time: number;
}

export interface TailBatch extends Stretch, PlacedBatch {}

/** A stretch that has a file of its own. */
export interface Segment extends Stretch {
  /** When its oldest record was stored. */
  readonly since: number;
  /** The bytes of the file that count. An unfinished checkpoint may have left more. */
  readonly size: number;
  readonly salt: number;
}

/** A sequence of records, numbered by offset. The older ones are in segments, the newer ones in memory. */
export class Partition {
  readonly topic: number;
  readonly index: number;
  readonly segments: Segment[];
  readonly tail: TailBatch[] = [];
  tailBytes = 0;
  /** The offset that the next record will get. */
  end: number;

  constructor(topic: number, index: number, segments: Segment[] = [], end = 0) {
    this.topic = topic;
    this.index = index;
    this.segments = segments;
    this.end = end;
  }

  /** The offset of the oldest record held. */
  get start(): number {
    return this.segments[0]?.base ?? this.tailStart;
  }

  get tailStart(): number {
    return this.tail[0]?.base ?? this.end;
  }

  append({ count, bytes, time }: Append): void {
    this.tail.push({ base: this.end, count, bytes, time });
    this.tailBytes += bytes.length;
    this.end += count;
  }

  /** A copy, so that no listener can alter what is held, of about `size` bytes of the tail from `offset`'s batch on. */
  readTail(offset: number, size: number): PlacedBatch {
    const first = countEndingBy(this.tail, offset);
    const { count, bytes } = joinBatches(takeBatches(this.tail, first, size));
    return { base: this.tail[first]!.base, count, bytes };
  }

  segmentAt(offset: number): Segment {
    return this.segments[countEndingBy(this.segments, offset)]!;
  }

  /** Notes that a new segment, or the last one grown, now holds the front of the tail. */
  settle(segment: Segment): void {
    if (this.segments.at(-1)?.base === segment.base) this.segments.pop();
    this.segments.push(segment);
    this.#trimTail(segment.base + segment.count);
  }

  /** Batches that were read at the start are views of the whole journal. One that stays long must not pin it. */
  unpinTail(): void {
    for (const [at, batch] of this.tail.entries()) {
      if (batch.bytes.buffer.byteLength === batch.bytes.length) continue;
      this.tail[at] = { ...batch, bytes: Buffer.from(new Uint8Array(batch.bytes).buffer) };
    }
  }

  /** Lets go of the segments and batches that lie wholly before this offset. */
  trim(before: number): void {
    this.segments.splice(0, countEndingBy(this.segments, before));
    this.#trimTail(before);
  }

  /** How far `trim` can go if it must keep all from offset `needed` on, and all that was stored after `cutoff`. */
  expiredBefore(needed: number, cutoff: number): number {
    const isKept = ({ base, count, time }: Stretch) => base + count > needed || time > cutoff;
    return (this.segments.find(isKept) ?? this.tail.find(isKept))?.base ?? this.end;
  }

  /** All records before this offset were stored before that time. */
  storedSince(time: number): number {
    const reaches = (stretch: Stretch) => stretch.time >= time;
    return (this.segments.find(reaches) ?? this.tail.find(reaches))?.base ?? this.end;
  }

  #trimTail(before: number): void {
    for (const { bytes } of this.tail.splice(0, countEndingBy(this.tail, before))) this.tailBytes -= bytes.length;
  }
}

/** How many stretches lie wholly before the offset, which is also the index of the one that holds it. */
function countEndingBy(stretches: readonly Stretch[], offset: number): number {
  let low = 0;
  for (let high = stretches.length; low < high;) {
    const middle = (low + high) >>> 1;
    const { base, count } = stretches[middle]!;
    if (base + count <= offset) low = middle + 1;
    else high = middle;
  }
  return low;
}

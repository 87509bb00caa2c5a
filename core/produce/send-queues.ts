import { RedomqError, type TopicHandle } from '../ports/index.ts';
import type { Outgoing } from './outgoing.ts';
import { type Batch, PartitionQueue } from './partition-queue.ts';

export type Placement = Pick<TopicHandle, 'partitions' | 'partitionOf'>;

/** A topic's unsettled records, by partition, and the rule that no gap in a key is followed by success. */
export class SendQueues {
  /** The batches that are with the driver, by lane. */
  readonly inFlight = new Map<number, readonly Outgoing[]>();
  #placement: Placement | undefined;
  /** Until the topic is open, one queue holds everything. */
  #queues = [new PartitionQueue()];
  #keylessTurn = Math.floor(Math.random() * 1024);

  /** Zero until `place` is called. */
  get partitions(): number {
    return this.#placement?.partitions ?? 0;
  }

  get all(): readonly PartitionQueue[] {
    return this.#queues;
  }

  get length(): number {
    return [...this.inFlight.values(), ...this.#queues].reduce((total, { length }) => total + length, 0);
  }

  get isEmpty(): boolean {
    return this.inFlight.size === 0 && this.#queues.every((queue) => queue.isEmpty);
  }

  push(record: Outgoing): void {
    const placement = this.#placement;
    if (!placement) return this.#queues[0]!.push(record);
    record.partition =
      record.key === undefined ? this.#keylessTurn++ % placement.partitions : placement.partitionOf(record.key);
    this.#queues[record.partition]!.push(record);
  }

  /** Deals all that waits over these partitions. Nothing may be in flight. */
  place(placement: Placement): void {
    const earlier = this.#queues;
    this.#placement = placement;
    this.#queues = Array.from({ length: placement.partitions }, () => new PartitionQueue());
    for (const queue of earlier) queue.sweep((record) => this.push(record));
  }

  /** Fills a batch from one lane's partitions, beginning anywhere so that none starves. */
  fill(batch: Batch, lane: number, lanes: number): void {
    const count = Math.ceil((this.#queues.length - lane) / lanes);
    const first = Math.floor(Math.random() * count);
    for (let step = 0; step < count; step++) this.#queues[lane + ((first + step) % count) * lanes]!.fill(batch);
  }

  /** Fails the records that `verdict` names, and with each the later ones of its key. Returns those keys. */
  fail(verdict: (record: Outgoing) => RedomqError | undefined): Map<string | undefined, RedomqError> {
    const gaps = new Map<string | undefined, RedomqError>();
    const visit = (record: Outgoing) => {
      const own = verdict(record);
      const gap = record.key === undefined ? undefined : gaps.get(record.key);
      if (own && !gap) gaps.set(record.key, own);
      const error = own ?? (gap && behind(gap));
      if (error) record.call?.settle(record, error);
    };
    for (const records of this.inFlight.values()) for (const record of records) if (record.call) visit(record);
    for (const queue of this.#queues) queue.sweep(visit);
    return gaps;
  }
}

const errorsBehind = new WeakMap<RedomqError, RedomqError>();

export function behind(cause: RedomqError): RedomqError {
  const message = `An earlier send of this key failed, and this one must not overtake it: ${cause.message}`;
  return errorsBehind.getOrInsertComputed(cause, () => new RedomqError('EARLIER_SEND_FAILED', message, { cause }));
}

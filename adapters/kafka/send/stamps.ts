import type { OutgoingRecord } from '../../../core/ports/index.ts';
import type { Stamp } from '../records/write-batch.ts';

const MAX_EPOCH = 2 ** 15 - 1;
const MAX_SEQUENCE = 2 ** 31 - 1;

/**
 * Batches that failed, by their first record. It belongs to no connection, since a resend may come on the next one,
 * and it forgets a batch when the core does.
 */
const failed = new WeakMap<OutgoingRecord, { place: string; records: readonly OutgoingRecord[]; stamp: Stamp }>();

/**
 * The stamps of one producer id on one partition. No stamp is ever given to two different batches, so the broker
 * cannot take new records for a duplicate.
 */
export class Stamps {
  readonly producerId: bigint;
  readonly #place: string;
  #epoch = 0;
  #sequence = 0;

  /** `place` names the cluster, topic and partition: a stamp means nothing elsewhere. */
  constructor(place: string, producerId: bigint) {
    this.#place = place;
    this.producerId = producerId;
  }

  /** It takes a new producer id to go on. */
  get spent(): boolean {
    return this.#epoch >= MAX_EPOCH;
  }

  /** The stamp that these very records failed with, or else a new one. */
  take(records: readonly OutgoingRecord[]): Stamp {
    const earlier = failed.get(records[0]!);
    if (earlier) {
      failed.delete(records[0]!);
      const same = earlier.records.length === records.length && earlier.records.every((it, i) => it === records[i]);
      if (same && earlier.place === this.#place) return earlier.stamp;
    }
    if (this.#sequence + records.length > MAX_SEQUENCE) this.#nextEpoch();
    const stamp = { producerId: this.producerId, epoch: this.#epoch, sequence: this.#sequence };
    this.#sequence += records.length;
    return stamp;
  }

  /** Keeps the stamp for a resend of the same records. */
  failed(records: readonly OutgoingRecord[], stamp: Stamp): void {
    failed.set(records[0]!, { place: this.#place, records, stamp });
    this.rejected(stamp);
  }

  /**
   * Later batches begin a new epoch, as the Java client's do. They leave no gap in the sequence, and once one is stored
   * the broker refuses a delayed copy of this batch, which would otherwise land out of order.
   */
  rejected(stamp: Stamp): void {
    if (stamp.producerId === this.producerId && stamp.epoch === this.#epoch) this.#nextEpoch();
  }

  #nextEpoch(): void {
    this.#epoch++;
    this.#sequence = 0;
  }
}

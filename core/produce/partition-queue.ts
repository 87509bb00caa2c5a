import { type AppendLimits, RedomqError } from '../ports/index.ts';
import { Fifo } from '../util/fifo.ts';
import type { Outgoing } from './outgoing.ts';

/** The records of one `append`, as it is being filled. */
export class Batch {
  readonly records: Outgoing[] = [];
  readonly limits: AppendLimits;
  #bytes = 0;

  constructor(limits: AppendLimits) {
    this.limits = limits;
  }

  /** An empty batch takes anything, so that nothing waits for ever. */
  hasRoomFor(count: number, bytes: number): boolean {
    const { records, limits } = this;
    return (
      records.length === 0 ||
      (records.length + count <= limits.batchRecords && this.#bytes + bytes <= limits.batchBytes)
    );
  }

  add(record: Outgoing): void {
    this.records.push(record);
    this.#bytes += record.size;
  }
}

/** What waits to be sent to one partition, in order. */
export class PartitionQueue {
  /** Failed appends in a row. */
  failures = 0;
  /** Set while the partition backs off. */
  backoff: NodeJS.Timeout | undefined;
  /** Goes again exactly as it failed, with nothing added, so that the broker can recognise a duplicate. */
  readonly resend: Outgoing[] = [];
  readonly #fresh = new Fifo<Outgoing>();

  get length(): number {
    return this.resend.length + this.#fresh.length;
  }

  get isEmpty(): boolean {
    return this.length === 0;
  }

  push(record: Outgoing): void {
    this.#fresh.push(record);
  }

  /** Moves as much as fits into the batch. */
  fill(batch: Batch): void {
    if (this.backoff) return;
    if (this.resend.length > 0) {
      const bytes = this.resend.reduce((sum, record) => sum + record.size, 0);
      if (!batch.hasRoomFor(this.resend.length, bytes)) return;
      for (const record of this.resend.splice(0)) if (record.call) batch.add(record);
      return;
    }
    for (let record = this.#fresh.peek(); record && batch.hasRoomFor(1, record.size); record = this.#fresh.peek()) {
      this.#fresh.shift();
      if (record.size > batch.limits.recordBytes) record.call?.settle(record, tooLarge(record, batch.limits));
      if (record.call) batch.add(record);
    }
  }

  /** Visits the unsettled records in order, and lets go of those that are settled afterwards. */
  sweep(visit: (record: Outgoing) => void): void {
    const keeps = (record: Outgoing) => {
      if (record.call) visit(record);
      return record.call !== undefined;
    };
    for (const record of this.resend.splice(0)) if (keeps(record)) this.resend.push(record);
    for (const record of this.#fresh.takeAll()) if (keeps(record)) this.#fresh.push(record);
  }
}

export function tooLarge(record: Outgoing, limits: AppendLimits): RedomqError {
  return new RedomqError(
    'MESSAGE_TOO_LARGE',
    `The message is ${record.size} bytes; the broker takes ${limits.recordBytes} on topic ${record.topic.spec.name}. Send less, or raise the broker's limit.`,
  );
}

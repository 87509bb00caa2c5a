import type { HeldPartition } from '../consume/membership.ts';
import { type IncomingRecord, type Lease, RedomqError } from '../ports/index.ts';
import { Bell } from '../util/bell.ts';
import { Fifo } from '../util/fifo.ts';
import { pause, recoveryDelay, sharedController } from '../util/time.ts';

const page = { records: 1000, bytes: 4 * 2 ** 20 };
/** About half a minute's worth. */
const ackAttempts = 25;

/** Reads the one partition of a dead-letter topic a page at a time, and keeps it from any other reader until done. */
export class ShelfReader implements HeldPartition {
  readonly #backlog = new Fifo<IncomingRecord>();
  readonly #bell = new Bell();
  readonly #end = sharedController();
  readonly #done = Promise.withResolvers<void>();
  #lease: Lease | undefined;
  #isDraining = false;

  get signal(): AbortSignal {
    return this.#end.signal;
  }

  /** A second lease would start over at the first unacknowledged record, so it ends the reading. */
  assign(lease: Lease): HeldPartition {
    if (this.#lease) this.lost();
    this.#lease = lease;
    return this;
  }

  deliver(records: readonly IncomingRecord[]): void {
    if (this.signal.aborted) return;
    for (const record of records) this.#backlog.push(record);
    this.#lease!.pause();
    this.#bell.ring();
  }

  /** No more will be delivered, so the reading ends once it has been through what is here. */
  drain(): Promise<void> {
    this.#isDraining = true;
    this.#bell.ring();
    return this.#done.promise;
  }

  lost(): void {
    const message = 'The reading of the dead letters was interrupted. None is lost, and the call can be made again.';
    this.#end.abort(new RedomqError('LEASE_LOST', message));
    this.#done.resolve();
    this.#bell.ring();
  }

  /** Waits for a record, for at most `patience` and only while the reading lasts. */
  async hasRecords(patience: number): Promise<boolean> {
    const end = performance.now() + patience;
    while (this.#backlog.length === 0 && !this.signal.aborted && performance.now() < end) {
      if (this.#isDraining) this.lost();
      else this.#lease?.resume();
      await this.#bell.wait(end - performance.now());
    }
    return this.#backlog.length > 0;
  }

  /** Up to `most` records, or none if none came in time. */
  async read(most: number, patience: number): Promise<IncomingRecord[]> {
    await this.hasRecords(patience);
    this.signal.throwIfAborted();
    const records: IncomingRecord[] = [];
    for (
      let bytes = 0;
      this.#backlog.length > 0 && records.length < Math.min(most, page.records) && bytes < page.bytes;
    ) {
      records.push(this.#backlog.shift()!);
      bytes += records.at(-1)!.body?.length ?? 0;
    }
    if (this.#backlog.length === 0 && !this.#isDraining) this.#lease?.resume();
    return records;
  }

  /** Tries again, since these records are written anew already, and a later scan would repeat them. */
  async ack(last: IncomingRecord): Promise<void> {
    for (let failures = 1; ; failures++) {
      this.signal.throwIfAborted();
      try {
        return await this.#lease!.ack(last.receipt, true);
      } catch (error) {
        if (!(error as RedomqError).retryable || failures === ackAttempts) throw error;
        await pause(recoveryDelay(failures), this.signal);
      }
    }
  }
}

import { type Lease, type PartitionSink, RedomqError, type Sink } from '../../../core/ports/index.ts';
import type { Fetched } from '../protocol.ts';
import type { Decompress } from '../records/compression.ts';
import { readBatch } from '../records/read-batch.ts';
import { type Batch, splitBatches } from '../records/split-batches.ts';

/** What a lease needs of its member. */
export interface Owner {
  readonly decompress: Decompress;
  /** False once the session may have ended, which a stalled process can learn before its timers fire. */
  valid(): boolean;
  commit(lease: PartitionLease, offset: number): Promise<void>;
  hungry(): void;
  unreadable(lease: PartitionLease, reason: unknown): void;
}

/** One owned partition. It holds at most one fetch, undecoded, and hands it over batch by batch while not paused. */
export class PartitionLease implements Lease<number> {
  readonly partition: number;
  readonly #owner: Owner;
  #sink!: PartitionSink<number>;
  state: 'active' | 'draining' | 'over' = 'active';
  /** The offset after all that was handed over or passed over. */
  position: number;
  /** When it last got batches. */
  fedAt = 0;
  /** The bytes to ask for at least, once a fetch has been too small for a whole batch. */
  needs = 0;
  /** Last first. */
  #waiting: Batch[] = [];
  #paused = false;
  #lastDelivered: number | undefined;
  #lastFinished: number | undefined;

  constructor(partition: number, position: number, owner: Owner) {
    this.partition = partition;
    this.position = position;
    this.#owner = owner;
  }

  get hungry(): boolean {
    return this.state === 'active' && this.#waiting.length === 0;
  }

  start(sink: Sink): void {
    this.#sink = sink.assigned(this);
  }

  async ack(receipt: number): Promise<void> {
    if (this.state === 'over') throw leaseLost(this.partition);
    this.#lastFinished = receipt;
    // What follows the last record, such as a transaction's marker, goes with it. Else the lag would never reach zero.
    await this.#owner.commit(this, receipt === this.#lastDelivered ? this.position : receipt);
  }

  pause(): void {
    this.#paused = true;
  }

  resume(): void {
    if (!this.#paused) return;
    this.#paused = false;
    if (this.#waiting.length > 0) queueMicrotask(() => this.#handOver());
  }

  receive({ bytes, aborted }: Fetched): void {
    if (bytes.length === 0) return;
    try {
      this.#waiting = splitBatches(bytes, aborted).toReversed();
    } catch (error) {
      return this.#owner.unreadable(this, error);
    }
    if (this.#waiting.length > 0) this.fedAt = performance.now();
    else this.needs = Math.max(this.needs, 2 * bytes.length);
    this.#handOver();
  }

  /** Moves on without a record to acknowledge. */
  passTo(offset: number): void {
    this.position = offset;
    // If this fails, the next ack covers it.
    if (this.#lastFinished === this.#lastDelivered) this.#owner.commit(this, offset).catch(() => {});
  }

  async drain(): Promise<void> {
    this.state = 'draining';
    this.#waiting = [];
    await this.#sink.drain();
    this.end();
  }

  lose(): void {
    if (this.state === 'over') return;
    this.end();
    this.#sink.lost();
  }

  end(): void {
    this.state = 'over';
    this.#waiting = [];
  }

  #handOver(): void {
    while (!this.#paused && this.#waiting.length > 0 && this.#owner.valid()) {
      const { bytes, next } = this.#waiting.pop()!;
      if (next <= this.position) continue;
      let records;
      try {
        records = bytes ? readBatch(bytes, this.partition, this.position, this.#owner.decompress) : [];
      } catch (error) {
        this.#waiting = [];
        return this.#owner.unreadable(this, error);
      }
      if (records.length === 0) {
        this.passTo(next);
        continue;
      }
      this.position = next;
      this.#lastDelivered = records.at(-1)!.receipt;
      this.#sink.deliver(records);
    }
    if (this.hungry) this.#owner.hungry();
  }
}

export function leaseLost(partition: number): RedomqError {
  const message = `This member no longer owns partition ${partition}. Its owner gets the messages again.`;
  return new RedomqError('LEASE_LOST', message);
}

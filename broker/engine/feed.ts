import { clearTimeout, setTimeout } from 'node:timers';
import { setImmediate } from 'node:timers/promises';
import { RedomqError, toRedomqError, type Lease } from '../../core/ports/index.ts';
import type { Partition } from '../state/partition.ts';
import type { Reader } from '../storage.ts';
import type { BatchSink, Member } from './member.ts';

const rereadDelay = 1000;

export interface FeedSource {
  readonly partition: Partition;
  readonly read: Reader;
  /** The first offset to deliver. */
  readonly from: number;
  readonly ack: (next: number) => Promise<void>;
}

/** One lease: feeds a partition to a member, one batch in each turn of the event loop. */
export class Feed implements Lease<number> {
  readonly partition: number;
  readonly member: Member;
  readonly #source: FeedSource;
  #sink: BatchSink | undefined;
  #state: 'open' | 'draining' | 'ended' = 'open';
  #next: number;
  #paused = false;
  #pumping = false;
  #reread: NodeJS.Timeout | undefined;
  #lastTrouble: string | undefined;

  constructor(member: Member, source: FeedSource) {
    this.partition = source.partition.index;
    this.member = member;
    this.#source = source;
    this.#next = source.from;
  }

  get isOpen(): boolean {
    return this.#state === 'open';
  }

  start(): void {
    this.#sink = this.member.assigned(this);
    this.wake();
  }

  /** Always confirmed: it resolves once the ack is stored. */
  async ack(offset: number): Promise<void> {
    if (this.#state === 'ended') {
      throw new RedomqError('LEASE_LOST', `Partition ${this.partition} is no longer this member's to acknowledge.`);
    }
    await this.#source.ack(Math.min(offset + 1, this.#next));
  }

  pause(): void {
    this.#paused = true;
  }

  resume(): void {
    this.#paused = false;
    this.wake();
  }

  /** There may be something new to deliver. */
  wake(): void {
    if (!this.#pumping && this.#isDue()) void this.#pump();
  }

  async drain(): Promise<void> {
    this.#state = 'draining';
    await this.#sink?.drain();
  }

  /** Ends the lease of a member that has already let go of it. */
  end(): void {
    this.#state = 'ended';
    clearTimeout(this.#reread);
  }

  lose(): void {
    this.end();
    this.#sink?.lost();
  }

  #isDue(): boolean {
    return this.isOpen && !this.#paused && this.#next < this.#source.partition.end;
  }

  async #pump(): Promise<void> {
    this.#pumping = true;
    try {
      do {
        await setImmediate();
        if (this.#isDue()) await this.#deliver();
      } while (this.#isDue());
      this.#pumping = false;
    } catch (thrown) {
      if (this.isOpen) this.#stall(toRedomqError(thrown, 'DISK_FAILED', `Cannot read partition ${this.partition}`));
    }
  }

  async #deliver(): Promise<void> {
    const from = this.#next;
    const batch = await this.#source.read(from);
    if (!this.isOpen) return;
    this.#next = batch.base + batch.count;
    this.#lastTrouble = undefined;
    this.#sink?.deliver(batch, from);
  }

  /** Never skips what it cannot read. Other partitions go on, and so does this one once its file is put right. */
  #stall(error: RedomqError): void {
    this.#reread = setTimeout(() => void this.#pump(), rereadDelay);
    if (error.message === this.#lastTrouble) return;
    this.#lastTrouble = error.message;
    this.member.report(error);
  }
}

import { type Capabilities, type IncomingRecord, type Lease, type PartitionSink, RedomqError } from '../ports/index.ts';
import type { Reporter } from '../reporter.ts';
import { Fifo } from '../util/fifo.ts';
import { sharedController } from '../util/time.ts';
import { Acker } from './acker.ts';
import { Job } from './job.ts';
import { Watermark } from './watermark.ts';

/** How long a handover goes on starting listeners, to close the holes below those that have run. */
const holeFillingTime = 3000;
/** Even under a small window, enough is fetched ahead that pausing stays rare. */
const leastBacklog = 512;

/** What a tenure needs from its consumer. */
export interface TenureHost {
  readonly window: number;
  readonly isPaused: boolean;
  /** The body bytes that one lease may hold before it is paused. */
  readonly bytesPerLease: number;
  schedule(job: Job): void;
  dispatch(): void;
  /** It will start nothing new: cancel its back-offs. */
  leaving(tenure: Tenure): void;
  /** It is over: abort what still runs. */
  ended(tenure: Tenure): void;
  ackOutcome(tenure: Tenure, error: RedomqError | undefined): void;
}

/** An ack that may work next time is no news, but it shows in `health()` until it does. */
export function reportAckOutcome(
  reporter: Reporter,
  owner: object,
  source: string,
  error: RedomqError | undefined,
): void {
  if (error) reporter[error.retryable ? 'degraded' : 'failing'](owner, source, error);
  else reporter.recovered(owner);
}

/** The core's side of one lease: its window, its flow control, its acks and its handover. */
export class Tenure implements PartitionSink {
  readonly partition: number;
  readonly #lease: Lease;
  readonly #host: TenureHost;
  readonly #watermark = new Watermark<unknown>();
  readonly #acker: Acker;
  readonly #ackThreshold: number;
  readonly #reachableWindow: number;
  readonly #backlog = new Fifo<IncomingRecord>();
  readonly #end = sharedController();
  #bytes = 0;
  #isFetching = true;
  #running = 0;
  /** One past the highest index that has started. */
  #reach = 0;
  /** No job from this index on may start. */
  #barrier = Infinity;
  #handover: { done: PromiseWithResolvers<void>; timer: NodeJS.Timeout; isFlushing: boolean } | undefined;
  #hasEnded = false;

  constructor(lease: Lease, capabilities: Pick<Capabilities, 'window' | 'readsAhead'>, host: TenureHost) {
    this.partition = lease.partition;
    this.#lease = lease;
    this.#host = host;
    this.#acker = new Acker(lease, this.#watermark, (error) => host.ackOutcome(this, error));
    // Half the broker's window, so that it refills while the other half runs. Without read-ahead nothing would refill.
    this.#ackThreshold = capabilities.readsAhead ? capabilities.window / 2 : Infinity;
    this.#reachableWindow = capabilities.readsAhead ? Math.min(capabilities.window, host.window) : 1;
  }

  /** Aborts when the lease ends. */
  get signal(): AbortSignal {
    return this.#end.signal;
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  get isLeaving(): boolean {
    return this.#hasEnded || this.#handover !== undefined;
  }

  /** Whether every record that entered the window is finished. */
  get isIdle(): boolean {
    return this.#watermark.span === 0;
  }

  deliver(records: readonly IncomingRecord[]): void {
    if (this.isLeaving) return;
    for (const record of records) {
      this.#backlog.push(record);
      this.#bytes += record.body?.length ?? 0;
    }
    this.#admit();
    this.#host.dispatch();
    if (!this.isLeaving) this.#regulate();
  }

  /**
   * Only a prefix can be acknowledged, so a message that has run above one that has not would run again at the next
   * owner. For a short while, therefore, the ones below are still started.
   */
  drain(): Promise<void> {
    if (this.#hasEnded) return Promise.resolve();
    if (!this.#handover) {
      const timer = setTimeout(() => this.#stopAt(0), holeFillingTime);
      this.#handover = { done: Promise.withResolvers(), timer, isFlushing: false };
      this.#backlog.takeAll();
      this.#setFetching(false);
      this.#host.leaving(this);
      this.#stopAt(this.#host.isPaused ? 0 : this.#reach);
    }
    return this.#handover.done.promise;
  }

  lost(): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#barrier = 0;
    this.#acker.stop();
    this.#backlog.takeAll();
    clearTimeout(this.#handover?.timer);
    this.#end.abort(new RedomqError('LEASE_LOST', `This member no longer holds partition ${this.partition}.`));
    this.#host.leaving(this);
    this.#host.ended(this);
    this.#handover?.done.resolve();
  }

  /** False for a job that is left to the next owner. */
  allows({ slot }: Job): boolean {
    return slot.index < this.#barrier;
  }

  /** The job runs until `finished` or `interrupted`. */
  start({ slot }: Job): void {
    this.#running++;
    if (slot.index >= this.#reach) this.#reach = slot.index + 1;
  }

  /** Whether no further record can enter the window until this job is finished. */
  isStalledBy({ slot }: Job): boolean {
    const { position, span } = this.#watermark;
    return slot.index === position && (span >= this.#reachableWindow || this.#bytes >= this.#host.bytesPerLease);
  }

  finished({ slot, record }: Job): void {
    this.#running--;
    if (this.#hasEnded) return;
    this.#bytes -= record.body?.length ?? 0;
    if (this.#watermark.finish(slot)) {
      this.#admit();
      if (this.#watermark.span === 0 || this.#acker.waiting >= this.#ackThreshold) this.#acker.ackNow();
      else this.#acker.ackSoon();
    }
    if (this.#handover) void this.#completeHandover();
    else if (!this.#isFetching) this.#regulate();
  }

  /** The job's run ended without finishing it. */
  interrupted(job: Job): void {
    this.#running--;
    if (this.isLeaving) this.abandon(job);
  }

  /** Nothing after an abandoned job can be acknowledged, and nothing of its key may pass it. */
  abandon({ slot }: Job): void {
    this.#stopAt(slot.index);
  }

  #stopAt(index: number): void {
    this.#barrier = Math.min(this.#barrier, index);
    void this.#completeHandover();
  }

  async #completeHandover(): Promise<void> {
    const handover = this.#handover;
    if (!handover || handover.isFlushing || this.#running > 0 || this.#watermark.position < this.#barrier) return;
    handover.isFlushing = true;
    await this.#acker.flush();
    this.lost();
  }

  #admit(): void {
    while (this.#backlog.length > 0 && this.#watermark.span < this.#host.window) {
      const record = this.#backlog.shift()!;
      this.#host.schedule(new Job(record, this, this.#watermark.open(record.receipt)));
    }
  }

  #regulate(): void {
    const enough = Math.max(this.#host.window, leastBacklog);
    const wantsMore = this.#backlog.length < (this.#isFetching ? enough : enough / 2);
    this.#setFetching(wantsMore && this.#bytes < this.#host.bytesPerLease);
  }

  #setFetching(isFetching: boolean): void {
    if (isFetching === this.#isFetching) return;
    this.#isFetching = isFetching;
    if (isFetching) this.#lease.resume();
    else this.#lease.pause();
  }
}

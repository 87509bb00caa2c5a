import { setTimeout as sleep } from 'node:timers/promises';
import type { Lease, PartitionSink, RedomqError, Sink } from '../../../core/ports/index.ts';
import { asRedomqError, leaseLost } from '../errors.ts';
import { toRecord } from '../message.ts';
import { FETCH_MESSAGES, HOUR, LOCK_MS, RENEW_AFTER_MS, TRUST_LOCK_MS } from '../transport.ts';
import type { Attempt } from './attempt.ts';
import type { Handle, Received } from './vendor.ts';

/** What a lease needs of its member. */
export interface Holder {
  ack(handles: readonly Handle[]): Promise<void>;
  hideFor(handle: Handle, ms: number): Promise<string>;
  receiveAgain(attempt: Attempt): Promise<void>;
  unlocked(attempt: Attempt): void;
  lost(lease: ProxyLease, error: RedomqError): void;
}

/** The messages by which the broker has a queue locked for this member. */
interface Lock {
  readonly attempt: Attempt;
  /** Unacknowledged, in order. */
  entries: { readonly id: string; readonly offset: number; handle: string }[];
  /** By `performance.now()`, no later than the lock was taken or renewed. */
  askedAt: number;
  /** The acknowledgement that unlocks it has been sent. */
  closing: boolean;
}

/** Listeners that finish sooner than this get the next messages by unlocking the queue. */
const FIRST_LOOK_AHEAD_MS = 200;
/** Each look fetches all that is held again, so they grow rarer while they find nothing. */
const LAST_LOOK_AHEAD_MS = 2000;
/** A receive that is shared with other queues may fall short by chance. One of large, cold messages always does. */
const MOST_SHORT_RECEIVES = 20;

function isStale(lock: Lock): boolean {
  return performance.now() - lock.askedAt > TRUST_LOCK_MS;
}

/** One partition, from the first messages that the broker happened to give this member until it stops giving them. */
export class ProxyLease implements Lease<number> {
  readonly partition: number;
  readonly #holder: Holder;
  readonly #sink: PartitionSink<number>;
  #lock: Lock | undefined;
  #delivered = -1;
  #receivedAt = 0;
  #deliveredAt = 0;
  #renewing = false;
  #paused = false;
  #spent = false;

  constructor(partition: number, holder: Holder, sink: Sink) {
    this.partition = partition;
    this.#holder = holder;
    this.#sink = sink.assigned(this);
  }

  /** False if the broker gave these out afresh while this lease still counted on its lock. That ends the lease. */
  take(messages: readonly Received[], attempt: Attempt, askedAt: number): boolean {
    const lock = this.#lock;
    const goesOn = lock?.attempt === attempt && !lock.closing;
    if (!goesOn && (lock?.closing === false || messages[0]!.offset <= this.#delivered)) {
      this.#lose(leaseLost('the broker unlocked it'));
      return false;
    }
    const entries = messages.map(({ id, offset, handle }) => ({ id, offset, handle }));
    this.#lock = { attempt, entries, askedAt, closing: false };
    this.#receivedAt = performance.now();
    const fresh = messages.filter(({ offset }) => offset > this.#delivered);
    if (fresh.length === 0) return true;
    this.#delivered = fresh.at(-1)!.offset;
    this.#deliveredAt = this.#receivedAt;
    this.#sink.deliver(fresh.map((message) => toRecord(message, message.offset)));
    return true;
  }

  async ack(offset: number): Promise<void> {
    try {
      const { attempt } = this.#trustedLock();
      for (let short = 0, stuckAt; !(await attempt.call(() => this.#ackWithinLock(offset)));) {
        const first = this.#trustedLock().entries[0]!.offset;
        short = first === stuckAt ? short + 1 : 0;
        stuckAt = first;
        if (short === MOST_SHORT_RECEIVES) throw leaseLost('the broker no longer gives out all that it had delivered');
        if (short > 1) await sleep(short * 10);
        await this.#holder.receiveAgain(attempt);
      }
    } catch (thrown) {
      this.#lose(thrown);
      throw asRedomqError(thrown);
    }
  }

  pause(): void {
    this.#paused = true;
  }

  resume(): void {
    this.#paused = false;
  }

  /** How long it has been without a lock or messages. */
  get idleMs(): number {
    return this.#lock ? 0 : performance.now() - this.#receivedAt;
  }

  /** To be called a few times a second. A look ahead also takes any other queue that is free. */
  keep(mayLookAhead: boolean): void {
    const lock = this.#lock;
    if (!lock || lock.closing) return;
    const now = performance.now();
    if (isStale(lock)) return this.#lose(leaseLost('its lock was not renewed in time'));
    if (now - lock.askedAt > RENEW_AFTER_MS && !this.#renewing) {
      this.#renewing = true;
      const renewal = lock.attempt.call(() => this.#hideAll(LOCK_MS));
      renewal.then(() => (this.#renewing = false), this.#lose);
    }
    const hasRoom = mayLookAhead && !this.#paused && lock.entries.length < FETCH_MESSAGES;
    const quiet = Math.min(Math.max((now - this.#deliveredAt) / 4, FIRST_LOOK_AHEAD_MS), LAST_LOOK_AHEAD_MS);
    // The broker forgets a lock a day after its receive, however often it was renewed.
    if (now - this.#receivedAt > (hasRoom ? quiet : HOUR)) void this.#holder.receiveAgain(lock.attempt);
  }

  /** Ends an idle lease. */
  end(): Promise<void> {
    this.#spent = true;
    return this.#sink.drain();
  }

  get isLocked(): boolean {
    return this.#lock?.closing === false;
  }

  /** Unlocks the queue now. */
  async giveBack(): Promise<void> {
    this.#spent = true;
    await this.#hideAll(0);
  }

  /** False if the lock does not reach this far. */
  async #ackWithinLock(offset: number): Promise<boolean> {
    const lock = this.#trustedLock();
    const last = lock.entries.at(-1)!.offset;
    // A second receive may give fewer than the first. Acknowledging them all would unlock those still being worked on.
    const upTo = Math.min(offset, last < this.#delivered ? last - 1 : last);
    const finished = lock.entries.filter((entry) => entry.offset <= upTo);
    lock.entries = lock.entries.slice(finished.length);
    lock.closing = lock.entries.length === 0;
    if (finished.length > 0) await this.#holder.ack(finished);
    // The broker answers success to an acknowledgement that it ignores, so only one made in time counts.
    if (isStale(lock)) throw leaseLost('its lock was not renewed in time');
    if (lock.closing) {
      if (this.#lock === lock) this.#lock = undefined;
      this.#holder.unlocked(lock.attempt);
    }
    return upTo === offset;
  }

  /** Any one message keeps the queue locked, but the proxy refuses a handle whose own time is up. */
  async #hideAll(ms: number): Promise<void> {
    const lock = this.#lock;
    if (!lock) return;
    const askedAt = performance.now();
    const hide = async (entry: Lock['entries'][number]) => {
      try {
        entry.handle = await this.#holder.hideFor(entry, ms);
      } catch (error) {
        // The proxy reports an error for a message that was acknowledged meanwhile.
        if (lock.entries.includes(entry)) throw error;
      }
    };
    await Promise.all(lock.entries.map(hide));
    lock.askedAt = askedAt;
  }

  #trustedLock(): Lock {
    const lock = this.#lock;
    if (this.#spent || !lock || lock.closing) throw leaseLost('its lease has ended');
    if (isStale(lock)) throw leaseLost('its lock was not renewed in time');
    return lock;
  }

  readonly #lose = (thrown: unknown): void => {
    if (this.#spent) return;
    this.#spent = true;
    this.#sink.lost();
    this.#holder.lost(this, asRedomqError(thrown));
  };
}

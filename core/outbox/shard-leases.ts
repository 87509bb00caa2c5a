import { randomUUID } from 'node:crypto';
import { type Outbox, outboxShards, RedomqError, type Relay } from '../ports/index.ts';

/** With the beat below, a dead relay's shards are taken over within 11 s. */
const leaseTime = 9000;
const beatInterval = 2000;
/** While short of its share, a relay looks more often for what the others let go. */
const eagerBeatInterval = 250;

/** One relay's fair share of a destination's shards. */
export class ShardLeases {
  readonly #outbox: Outbox;
  readonly #relay: Relay;
  #shards: readonly number[] = [];
  #surplus: readonly number[] = [];
  #validUntil = 0;
  #isEnrolled = false;

  constructor(outbox: Outbox, destination: string) {
    this.#outbox = outbox;
    this.#relay = { destination, id: randomUUID(), ttl: leaseTime };
  }

  /** The shards that may be relayed now. The same array for as long as they stay the same. */
  get shards(): readonly number[] {
    return performance.now() < this.#validUntil ? this.#shards : [];
  }

  /** Renews and rebalances. Resolves to the time until the next beat. */
  async beat(): Promise<number> {
    const start = performance.now();
    this.#isEnrolled = true;
    const { relays, held, free } = await this.#outbox.heartbeat(this.#relay);
    const share = Math.ceil(outboxShards / relays.length);
    const wanted = free.slice(0, Math.max(0, share - held.length));
    const gained = wanted.length > 0 ? await this.#outbox.acquire(this.#relay, wanted) : [];
    const all = [...held, ...gained].sort((a, b) => a - b);
    const kept = all.slice(0, share);
    if (String(kept) !== String(this.#shards)) this.#shards = kept;
    this.#surplus = all.slice(share);
    this.#validUntil = start + leaseTime;
    if (performance.now() >= this.#validUntil) {
      const message = `The store took over ${leaseTime} ms to renew the relay's leases, so nothing is relayed. Shorten long transactions, or enlarge the pool.`;
      throw new RedomqError('STORE_UNAVAILABLE', message);
    }
    // Shares are rounded up, so the last relays to come may rightly be left with less.
    const isShort = kept.length < outboxShards - share * (relays.length - 1) || gained.length < wanted.length;
    return isShort ? eagerBeatInterval : beatInterval;
  }

  /** Only between passes, so that the next owner does not send what this one is still sending. */
  async releaseSurplus(): Promise<void> {
    const surplus = this.#surplus;
    this.#surplus = [];
    if (surplus.length > 0) await this.#outbox.release(this.#relay, surplus);
  }

  async leave(): Promise<void> {
    this.#shards = this.#surplus = [];
    if (this.#isEnrolled) await this.#outbox.leave(this.#relay);
    this.#isEnrolled = false;
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import type { RedomqError, Sink } from '../../../core/ports/index.ts';
import { asRedomqError } from '../errors.ts';
import { linger } from '../linger.ts';
import { brokersOf, type Member, type Queue, type Route } from '../transport.ts';
import { Attempt } from './attempt.ts';
import { type Holder, ProxyLease } from './lease.ts';
import { Session } from './session.ts';
import type { Channel, Received, Role } from './vendor.ts';

const TICK_MS = 100;
const IDLE_LEASE_MS = 2000;
/** How often a member looks for new brokers, and tries again one that failed. */
const REVIEW_MS = 5000;
const LEAVE_MS = 700;
/** The broker wakes a parked receive within a tenth of a second of a queue being given back. */
const WAKE_MS = 160;

/** Nobody assigns partitions here: the broker gives a free queue to whichever member asks, until that one acknowledges. */
export class ProxyMember implements Member {
  readonly #session: Session;
  readonly #role: Required<Role>;
  readonly #sink: Sink;
  readonly #reroute: () => Promise<Route>;
  readonly #holder: Holder;
  /** By broker and queue id. */
  readonly #leases = new Map<string, ProxyLease>();
  /** By broker, the receives under way that wait for any free queue. */
  readonly #waiting = new Map<string, number>();
  readonly #givingBack = new Set<Promise<unknown>>();
  #route: Route;
  #ticker: NodeJS.Timeout | undefined;
  #reviewer: NodeJS.Timeout | undefined;
  #over = false;
  #leaving: Promise<void> | undefined;

  constructor(channel: Channel, route: Route, group: string, sink: Sink, reroute: () => Promise<Route>) {
    const role = (this.#role = { topic: route.topic, group });
    this.#session = new Session(channel, role, { ended: (error) => this.#fail(error) });
    this.#route = route;
    this.#sink = sink;
    this.#reroute = reroute;
    const { client } = this.#session;
    this.#holder = {
      ack: (handles) => client.ack(role, handles),
      hideFor: (handle, ms) => client.hideFor(role, handle, ms),
      receiveAgain: (attempt) => attempt.receive(() => this.#receive(attempt).then(() => {})),
      // The broker's own wake-up comes while it still holds the queue, and so can miss.
      unlocked: ({ broker }) => void this.#poll(broker),
      lost: (lease, error) => this.#lost(lease, error),
    };
  }

  async join(): Promise<void> {
    await this.#session.open();
    if (this.#over) return;
    this.#pollAll();
    this.#reviewer = setInterval(() => void this.#refreshRoute().then(() => this.#pollAll()), REVIEW_MS);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return (this.#leaving ??= this.#leave());
  }

  /**
   * A cancelled receive stays parked at the broker, and what it takes is hidden for a second. So before cancelling, this
   * lets its parked receives take what it gave back, and gives that back too.
   */
  async #leave(): Promise<void> {
    this.#over = true;
    clearInterval(this.#ticker);
    clearInterval(this.#reviewer);
    for (const lease of this.#leases.values()) this.#givingBack.add(lease.giveBack().catch(() => false));
    for (const until = performance.now() + LEAVE_MS; this.#givingBack.size > 0;) {
      const work = [...this.#givingBack];
      this.#givingBack.clear();
      let gaveBack = false;
      const noted = work.map(async (one) => (gaveBack = (await one) !== false || gaveBack));
      await linger(noted, Math.max(1, until - performance.now()));
      const parked = this.#waiting.values().some((count) => count > 0);
      if (performance.now() + WAKE_MS > until) break;
      for (let waited = 0; gaveBack && parked && waited < WAKE_MS && this.#givingBack.size === 0; waited += 10) {
        await sleep(10);
      }
    }
    await this.#session[Symbol.asyncDispose]();
  }

  #pollAll(): void {
    for (const broker of brokersOf(this.#route)) if (!this.#waiting.get(broker)) void this.#poll(broker);
  }

  async #poll(broker: string): Promise<void> {
    if (this.#over) return;
    const count = (change: number) => this.#waiting.set(broker, (this.#waiting.get(broker) ?? 0) + change);
    count(1);
    const attempt = new Attempt(broker);
    const worked = await this.#receive(attempt);
    count(-1);
    if (worked && this.#waiting.get(broker) === 0) void this.#poll(broker);
  }

  async #receive(attempt: Attempt): Promise<boolean> {
    if (this.#over) return false;
    try {
      const askedAt = performance.now();
      const messages = await this.#session.client.receive(this.#role, attempt.broker, attempt.id);
      for (const [id, batch] of Map.groupBy(messages, (message) => message.queueId)) {
        const queue = { broker: attempt.broker, id };
        if (this.#partitionOf(queue) < 0) await this.#refreshRoute();
        this.#take(queue, batch, attempt, askedAt);
      }
      return true;
    } catch (thrown) {
      const error = asRedomqError(thrown);
      // One broker of several may be down, and the rest still of use.
      if (!this.#over && error.code === 'BROKER_UNAVAILABLE' && brokersOf(this.#route).length > 1)
        this.#sink.report(error);
      else this.#fail(error);
      return false;
    }
  }

  #take(queue: Queue, messages: Received[], attempt: Attempt, askedAt: number): void {
    if (this.#over) {
      this.#givingBack.add(Promise.allSettled(messages.map((message) => this.#holder.hideFor(message, 0))));
      return;
    }
    const key = `${queue.broker}:${queue.id}`;
    if (this.#leases.get(key)?.take(messages, attempt, askedAt)) return;
    const lease = new ProxyLease(this.#freePartition(queue), this.#holder, this.#sink);
    this.#leases.set(key, lease);
    this.#ticker ??= setInterval(() => this.#tick(), TICK_MS);
    lease.take(messages, attempt, askedAt);
  }

  #partitionOf({ broker, id }: Queue): number {
    return this.#route.queues.findIndex((queue) => queue.broker === broker && queue.id === id);
  }

  /** The proxy's route lags up to 20 s behind a topic that grew. Meanwhile, two leases must not share a number. */
  #freePartition(queue: Queue): number {
    const taken = new Set(this.#leases.values().map((lease) => lease.partition));
    let partition = this.#partitionOf(queue);
    if (partition < 0) partition = Math.max(queue.id, this.#route.queues.length);
    while (taken.has(partition)) partition = Math.max(partition + 1, this.#route.queues.length);
    return partition;
  }

  #tick(): void {
    for (const [key, lease] of this.#leases) {
      lease.keep();
      if (lease.idleMs < IDLE_LEASE_MS) continue;
      this.#leases.delete(key);
      void lease.end();
    }
    if (this.#leases.size > 0) return;
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }

  #lost(lease: ProxyLease, error: RedomqError): void {
    for (const [key, held] of this.#leases) if (held === lease) this.#leases.delete(key);
    if (!this.#over) this.#sink.report(error);
    // If this fails, the lock runs out by itself.
    lease.giveBack().catch(() => {});
  }

  async #refreshRoute(): Promise<void> {
    try {
      this.#route = await this.#reroute();
    } catch (thrown) {
      this.#fail(asRedomqError(thrown));
    }
  }

  #fail(error: RedomqError): void {
    if (this.#over) return;
    this.#over = true;
    this.#sink.failed(error);
  }
}

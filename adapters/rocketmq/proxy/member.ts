import { setTimeout as sleep } from 'node:timers/promises';
import type { RedomqError, Sink } from '../../../core/ports/index.ts';
import { asRedomqError } from '../errors.ts';

import { brokersOf, type Member, type Queue, type Route } from '../transport.ts';
import { Attempt } from './attempt.ts';
import { type Holder, ProxyLease } from './lease.ts';
import { Session } from './session.ts';
import type { Channel, Received, Role } from './vendor.ts';

const TICK_MS = 100;
const IDLE_LEASE_MS = 2000;
/** How often a member tries again a broker that failed. */
const REVIEW_MS = 5000;
const LEAVE_MS = 700;
/** The broker wakes a parked receive within a tenth of a second of a queue being given back. */
const WAKE_MS = 160;

/** Nobody assigns partitions here: the broker gives a free queue to whichever member asks, until that one acknowledges. */
export class ProxyMember implements Member {
  readonly #session: Session;
  readonly #role: Required<Role>;
  readonly #sink: Sink;

  readonly #holder: Holder;
  /** By broker and queue id. */
  readonly #leases = new Map<string, ProxyLease>();
  /** By broker, the receives under way that wait for any free queue. */
  readonly #waiting = new Map<string, number>();
  #receiving = 0;
  #givingBack = 0;
  #runningOut = false;
  /** A receive was left out because the core declined work. */
  #isHoldingBack = false;
  #gaveBackAt = -Infinity;
  readonly #brokers: readonly string[];
  readonly #queues: Queue[];
  #ticker: NodeJS.Timeout | undefined;
  #reviewer: NodeJS.Timeout | undefined;
  #over = false;
  #leaving: Promise<void> | undefined;

  constructor(channel: Channel, route: Route, group: string, sink: Sink) {
    const role = (this.#role = { topic: route.topic, group });
    this.#session = new Session(channel, role, { ended: (error) => this.#fail(error) });
    this.#brokers = brokersOf(route);
    this.#queues = [...route.queues];
    this.#sink = sink;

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
    this.#reviewer = setInterval(() => this.#pollAll(), REVIEW_MS);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return (this.#leaving ??= this.#leave());
  }

  /**
   * A receive stays parked at the broker even if it is cancelled. It then hides what it takes for a second, or for the
   * lock's whole time if the cancel comes just too late, as is likely when this member has itself unlocked a queue. So
   * after that its receives are left to run out, giving back what they take, which the proxy allows only in a session.
   */
  async #leave(): Promise<void> {
    this.#over = true;
    clearInterval(this.#ticker);
    clearInterval(this.#reviewer);
    const locked = [...this.#leases.values().filter((lease) => lease.isLocked)];
    if (locked.length + this.#givingBack === 0) return this.#session[Symbol.asyncDispose]();
    this.#runningOut = true;
    for (const lease of locked) this.#giveBack(lease.giveBack());
    // The connection may close next, so this waits a little for the receives that are about to wake.
    const isBusy = () =>
      this.#givingBack > 0 || (this.#receiving > 0 && performance.now() - this.#gaveBackAt < WAKE_MS);
    for (const until = performance.now() + LEAVE_MS; isBusy() && performance.now() < until;) await sleep(5);
    await this.#endIfRunOut();
  }

  async #endIfRunOut(): Promise<void> {
    if (this.#runningOut && this.#receiving + this.#givingBack === 0) await this.#session[Symbol.asyncDispose]();
  }

  /** If this fails, the lock runs out by itself. */
  #giveBack(work: Promise<unknown>): void {
    this.#givingBack++;
    const done = () => {
      this.#givingBack--;
      this.#gaveBackAt = performance.now();
      void this.#endIfRunOut();
    };
    work.then(done, done);
  }

  #pollAll(): void {
    for (const broker of this.#brokers) this.#keepPolling(broker);
  }

  #keepPolling(broker: string): void {
    if (this.#over || this.#waiting.get(broker)) return;
    if (!this.#declinesWork) return void this.#poll(broker);
    this.#isHoldingBack = true;
    this.#startTicking();
  }

  get #declinesWork(): boolean {
    return this.#sink.declinesWork?.() ?? false;
  }

  async #poll(broker: string): Promise<void> {
    if (this.#over) return;
    const count = (change: number) => this.#waiting.set(broker, (this.#waiting.get(broker) ?? 0) + change);
    count(1);
    const attempt = new Attempt(broker);
    const worked = await this.#receive(attempt);
    count(-1);
    if (worked) this.#keepPolling(broker);
  }

  async #receive(attempt: Attempt): Promise<boolean> {
    if (this.#over) return false;
    this.#receiving++;
    try {
      const askedAt = performance.now();
      const messages = await this.#session.client.receive(this.#role, attempt.broker, attempt.id);
      for (const [id, batch] of Map.groupBy(messages, (message) => message.queueId)) {
        this.#take({ broker: attempt.broker, id }, batch, attempt, askedAt);
      }
      return true;
    } catch (thrown) {
      const error = asRedomqError(thrown);
      // One broker of several may be down, and the rest still of use.
      if (!this.#over && error.code === 'BROKER_UNAVAILABLE' && this.#brokers.length > 1) this.#sink.report(error);
      else this.#fail(error);
      return false;
    } finally {
      this.#receiving--;
      void this.#endIfRunOut();
    }
  }

  #take(queue: Queue, messages: Received[], attempt: Attempt, askedAt: number): void {
    const refuse = () => Promise.allSettled(messages.map((message) => this.#holder.hideFor(message, 0)));
    if (this.#over) return this.#giveBack(refuse());
    const key = `${queue.broker}:${queue.id}`;
    const held = this.#leases.get(key);
    const declines = this.#declinesWork;
    if ((!declines || held?.isLocked) && held?.take(messages, attempt, askedAt)) return;
    if (declines) return this.#giveBack(attempt.call(refuse));
    const lease = new ProxyLease(this.#partitionOf(queue), this.#holder, this.#sink);
    this.#leases.set(key, lease);
    this.#startTicking();
    lease.take(messages, attempt, askedAt);
  }

  /** The broker gives out a queue as soon as it is added. Until the core subscribes anew, it gets the next free number. */
  #partitionOf(queue: Queue): number {
    const known = this.#queues.findIndex(({ broker, id }) => broker === queue.broker && id === queue.id);
    return known < 0 ? this.#queues.push(queue) - 1 : known;
  }

  #startTicking(): void {
    this.#ticker ??= setInterval(() => this.#tick(), TICK_MS);
  }

  #tick(): void {
    const declines = this.#declinesWork;
    if (this.#isHoldingBack && !declines) {
      this.#isHoldingBack = false;
      this.#pollAll();
    }
    for (const [key, lease] of this.#leases) {
      lease.keep(!declines);
      if (lease.idleMs < IDLE_LEASE_MS) continue;
      this.#leases.delete(key);
      void lease.end();
    }
    if (this.#leases.size > 0 || this.#isHoldingBack) return;
    clearInterval(this.#ticker);
    this.#ticker = undefined;
  }

  #lost(lease: ProxyLease, error: RedomqError): void {
    for (const [key, held] of this.#leases) if (held === lease) this.#leases.delete(key);
    if (!this.#over) this.#sink.report(error);
    if (lease.isLocked) this.#giveBack(lease.giveBack());
  }

  #fail(error: RedomqError): void {
    if (this.#over) return;
    this.#over = true;
    this.#sink.failed(error);
  }
}

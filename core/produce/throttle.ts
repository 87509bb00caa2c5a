import { setTimeout as sleep } from 'node:timers/promises';
import { detached } from '../ambient.ts';
import { type ErrorCode, RedomqError } from '../ports/index.ts';
import type { Runtime } from '../runtime.ts';
import type { TopicAccess } from '../supervise/topic-access.ts';
import { Fifo } from '../util/fifo.ts';
import { onAbort } from '../util/on-abort.ts';
import { Pacer } from '../util/pacer.ts';
import { deadline } from '../util/time.ts';
import { groupLags } from './lag.ts';
import type { Outgoing } from './outgoing.ts';
import { withdrawn } from './send-call.ts';

/** How often the lag is asked for while it holds sends back, and how long an answer is trusted otherwise. */
const lagPollInterval = 100;
const lagShelfLife = 1000;
const needsAdmin = 'maxLag needs admin calls, which this connection does not have.';

export interface ThrottleOptions {
  readonly timeout: number;
  readonly rateLimit?: number | undefined;
  readonly maxLag?: number | undefined;
}

interface Waiter extends PromiseWithResolvers<void> {
  readonly records: readonly Outgoing[];
  readonly deadline: number;
  /** Its room in the send buffer and its abort listener. Disposed of once it is settled. */
  readonly claims: DisposableStack;
}

/** Holds a producer's calls back, in order, for its rate limit and while a group is too far behind. */
export class Throttle {
  readonly #runtime: Runtime;
  readonly #topic: TopicAccess;
  readonly #options: ThrottleOptions;
  readonly #pacer: Pacer | undefined;
  readonly #waiters = new Fifo<Waiter>();
  /** The last lag that was measured, and all that was let through since. */
  #lag = 0;
  #lagTrustedUntil = 0;
  #isServing = false;

  constructor(runtime: Runtime, topic: TopicAccess, options: ThrottleOptions) {
    const { link } = runtime.supervisor;
    if (options.maxLag && link && !link.connection.admin) throw new RedomqError('UNSUPPORTED', needsAdmin);
    this.#runtime = runtime;
    this.#topic = topic;
    this.#options = options;
    this.#pacer = options.rateLimit ? new Pacer(options.rateLimit) : undefined;
  }

  /** Returns a promise only if the call has to wait. Its records count against the send buffer meanwhile. */
  admit(records: readonly Outgoing[], signal: AbortSignal | undefined): Promise<void> | undefined {
    const now = performance.now();
    if (!this.#isServing && this.#tryPass(records.length, now)) return undefined;
    const claims = new DisposableStack();
    claims.defer(this.#runtime.sender.buffer.reserve(records));
    const waiter = { ...Promise.withResolvers<void>(), records, claims, deadline: now + this.#options.timeout };
    if (signal) claims.use(onAbort(signal, () => settle(waiter, withdrawn(signal))));
    this.#waiters.push(waiter);
    if (!this.#isServing) void detached(() => this.#serve());
    return waiter.promise;
  }

  #tryPass(count: number, now: number): boolean {
    if (now < (this.#pacer?.nextSlot ?? 0) || this.#needsLag(now)) return false;
    this.#pacer?.spend(count, now);
    this.#lag += count;
    return true;
  }

  #needsLag(now: number): boolean {
    const { maxLag } = this.#options;
    return maxLag !== undefined && (now > this.#lagTrustedUntil || this.#lag >= maxLag);
  }

  async #serve(): Promise<void> {
    this.#isServing = true;
    for (let next = this.#waiters.peek(); next; next = this.#waiters.peek()) {
      const now = performance.now();
      if (this.#runtime.isClosed) this.#failAll('CLOSED', 'The client closed while the send was held back.');
      else if (next.claims.disposed) this.#waiters.shift();
      else if (this.#tryPass(next.records.length, now)) settle(this.#waiters.shift()!, undefined);
      else if (now >= next.deadline) this.#timeOut(now);
      else if (this.#needsLag(now)) await this.#measure();
      else await sleep(Math.min(this.#pacer!.nextSlot - now, lagPollInterval));
    }
    this.#isServing = false;
  }

  async #measure(): Promise<void> {
    const { supervisor } = this.#runtime;
    using limit = deadline(5000, 'The lag is unknown.');
    try {
      const link = supervisor.link && (await this.#topic.open(limit.signal)).link;
      if (link && !link.connection.admin) return this.#failAll('UNSUPPORTED', needsAdmin);
      const lags = link ? await groupLags(this.#topic.spec.name, link, limit.signal) : [];
      // What is still on its way to the broker is not in any lag yet.
      this.#lag = lags.length > 0 ? Math.max(...lags) + this.#runtime.sender.unsettled(this.#topic) : 0;
    } catch {
      // An unknown lag holds nothing back: the send itself meets whatever is wrong, and an outbox works without a broker.
      this.#lag = 0;
    }
    this.#lagTrustedUntil = performance.now() + lagShelfLife;
    if (this.#lag >= this.#options.maxLag!) await sleep(lagPollInterval);
  }

  /** Fails the calls that are overdue, and with them the later ones of their keys. */
  #timeOut(now: number): void {
    const why = this.#needsLag(now)
      ? `a group is ${this.#lag} messages behind, and maxLag is ${this.#options.maxLag}`
      : 'the rateLimit left no room for it';
    const timeout = new RedomqError('TIMEOUT', `The send to topic ${this.#topic.spec.name} timed out: ${why}.`, {
      stored: 'no',
    });
    const gaps = new Set<string | undefined>();
    for (const waiter of this.#waiters.takeAll()) {
      if (waiter.claims.disposed) continue;
      const isOverdue = waiter.deadline <= now + lagPollInterval;
      if (isOverdue || waiter.records.some(({ key }) => key !== undefined && gaps.has(key))) {
        for (const { key } of waiter.records) gaps.add(key);
        settle(waiter, timeout);
      } else {
        this.#waiters.push(waiter);
      }
    }
  }

  #failAll(code: ErrorCode, message: string): void {
    const error = new RedomqError(code, message, { stored: 'no' });
    for (const waiter of this.#waiters.takeAll()) settle(waiter, error);
  }
}

function settle(waiter: Waiter, error: RedomqError | undefined): void {
  waiter.claims.dispose();
  if (error) waiter.reject(error);
  else waiter.resolve();
}

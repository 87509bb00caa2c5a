import { RedomqError } from '../ports/index.ts';
import { Alarm } from '../util/alarm.ts';
import { Fifo } from '../util/fifo.ts';
import { onAbort } from '../util/on-abort.ts';
import type { Outgoing } from './outgoing.ts';
import { withdrawn } from './send-call.ts';
import { behind } from './send-queues.ts';

export interface OrderedCall<R> {
  readonly records: readonly Outgoing[];
  /** What it waits for besides the earlier calls. */
  readonly gate: Promise<unknown> | undefined;
  /** On the `performance.now()` clock. */
  readonly deadline: number;
  readonly signal: AbortSignal | undefined;
  /** Its sends belong to a transaction, and so leave no gap among plain ones. */
  readonly isStaged: boolean;
  proceed(): Promise<R>;
}

interface Waiter extends PromiseWithResolvers<unknown> {
  readonly call: OrderedCall<unknown>;
  state: 'gated' | 'ready' | 'gone';
}

/** Keeps one topic's sends in call order while some of them wait for a throttle or an asynchronous schema. */
export class CallOrder {
  readonly #waiters = new Fifo<Waiter>();
  readonly #expiry = new Alarm(() => this.#expire());

  /** Whether a call that has no gate may go ahead at once. */
  get isClear(): boolean {
    return this.#waiters.length === 0;
  }

  /** Has the call proceed once its gate is open and every earlier call has proceeded or failed. */
  async after<R>(call: OrderedCall<R>): Promise<R> {
    const { gate, signal, deadline } = call;
    const waiter: Waiter = { ...Promise.withResolvers(), call, state: gate ? 'gated' : 'ready' };
    const failAlone = (error: unknown) => {
      fail(waiter, error);
      this.#advance();
    };
    this.#waiters.push(waiter);
    this.#expiry.ringBy(deadline);
    using _ = signal && onAbort(signal, () => failAlone(withdrawn(signal)));
    gate?.then(() => {
      if (waiter.state === 'gated') waiter.state = 'ready';
      this.#advance();
    }, failAlone);
    this.#advance();
    return (await waiter.promise) as R;
  }

  /** Fails the waiting calls that would follow a gap in one of these keys, and adds the gaps that this leaves. */
  failBehind(gaps: Map<string | undefined, RedomqError>, verdict?: (waiter: Waiter) => RedomqError | undefined): void {
    for (const waiter of this.#waiters.toArray()) {
      if (waiter.state === 'gone') continue;
      const keys = waiter.call.isStaged ? [] : waiter.call.records.flatMap(({ key }) => key ?? []);
      const gap = keys.map((key) => gaps.get(key)).find(Boolean);
      const error = verdict?.(waiter) ?? (gap && behind(gap));
      if (!error) continue;
      fail(waiter, new RedomqError(error.code, error.message, { cause: error.cause, stored: 'no' }));
      for (const key of keys) gaps.getOrInsert(key, gap ?? error);
    }
    this.#advance();
  }

  #expire(): void {
    const now = performance.now();
    const message = 'The send timed out while it, or an earlier one, waited for a schema, a rateLimit or maxLag.';
    const timeout = new RedomqError('TIMEOUT', message);
    this.failBehind(new Map(), ({ call }) => {
      if (call.deadline <= now) return timeout;
      this.#expiry.ringBy(Math.max(call.deadline, now + 50));
      return undefined;
    });
  }

  #advance(): void {
    for (let next = this.#waiters.peek(); next && next.state !== 'gated'; next = this.#waiters.peek()) {
      this.#waiters.shift();
      if (next.state === 'gone') continue;
      next.state = 'gone';
      next.resolve(Promise.try(() => next.call.proceed()));
    }
    if (this.isClear) this.#expiry.cancel();
  }
}

function fail(waiter: Waiter, error: unknown): void {
  if (waiter.state === 'gone') return;
  waiter.state = 'gone';
  waiter.reject(error);
}

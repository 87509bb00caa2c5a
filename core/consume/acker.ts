import { type Lease, type RedomqError, toRedomqError } from '../ports/index.ts';
import { recoveryDelay } from '../util/time.ts';
import type { Watermark } from './watermark.ts';

const longestAckDelay = 100;

/** Groups one lease's acks: one call under way at a time, each for the whole finished prefix. */
export class Acker {
  readonly #lease: Lease;
  readonly #watermark: Watermark<unknown>;
  readonly #onOutcome: (error: RedomqError | undefined) => void;
  #acked = 0;
  #requested = 0;
  #failures = 0;
  #underWay: Promise<void> | undefined;
  #timer: NodeJS.Timeout | undefined;
  #isUrgent = false;
  #isStopped = false;

  /** `onOutcome` hears of each failure, and of the success that ends them. */
  constructor(lease: Lease, watermark: Watermark<unknown>, onOutcome: (error: RedomqError | undefined) => void) {
    this.#lease = lease;
    this.#watermark = watermark;
    this.#onOutcome = onOutcome;
  }

  /** Finished records that no call covers yet. */
  get waiting(): number {
    return this.#watermark.position - this.#requested;
  }

  ackSoon(): void {
    this.#timer ??= setTimeout(() => this.#ack(), this.#failures ? recoveryDelay(this.#failures) : longestAckDelay);
  }

  /** At the end of this turn of the event loop, so that listeners which finish together share the call. */
  ackNow(): void {
    if (this.#isUrgent || this.#failures > 0) return;
    this.#isUrgent = true;
    setImmediate(() => this.#ack());
  }

  /** Makes one last try at all that is finished. */
  async flush(): Promise<void> {
    while (this.#underWay) await this.#underWay;
    this.#ack();
    await Promise.resolve(this.#underWay);
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  #ack(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#isUrgent = this.#underWay !== undefined;
    if (this.#underWay || this.#isStopped || this.waiting === 0) return;
    this.#requested = this.#watermark.position;
    this.#underWay = Promise.try(() => this.#lease.ack(this.#watermark.lastReceipt)).then(
      () => this.#settled(undefined),
      (thrown: unknown) => this.#settled(toRedomqError(thrown, 'BROKER_UNAVAILABLE', 'Cannot acknowledge')),
    );
  }

  #settled(error: RedomqError | undefined): void {
    this.#underWay = undefined;
    if (this.#isStopped) return;
    if (error) {
      this.#requested = this.#acked;
      this.#failures++;
      this.#isUrgent = false;
      this.#onOutcome(error);
      return this.ackSoon();
    }
    this.#acked = this.#requested;
    if (this.#failures > 0) this.#onOutcome(undefined);
    this.#failures = 0;
    if (this.#isUrgent) this.#ack();
    else if (this.waiting > 0) this.ackSoon();
  }
}

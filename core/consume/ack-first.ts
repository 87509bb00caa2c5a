import { type IncomingRecord, type Lease, type RedomqError, toRedomqError } from '../ports/index.ts';
import { Fifo } from '../util/fifo.ts';
import { ignore, pause, recoveryDelay } from '../util/time.ts';
import type { HeldPartition } from './membership.ts';

export interface AckFirstHost {
  readonly window: number;
  isPaused(): boolean;
  ackOutcome(owner: object, error: RedomqError | undefined): void;
}

/**
 * At most once: lets records through to the listeners only after the broker has confirmed their ack, a window at a
 * time. The listeners' side gets a lease whose acks merely make room.
 */
export class AckFirst implements HeldPartition {
  readonly #lease: Lease;
  readonly #host: AckFirstHost;
  readonly #inner: HeldPartition;
  readonly #backlog = new Fifo<IncomingRecord>();
  #passed = 0;
  #finished = 0;
  #isAcking = false;
  #draining: PromiseWithResolvers<void> | undefined;

  constructor(lease: Lease, host: AckFirstHost, assign: (lease: Lease<number>) => HeldPartition) {
    this.#lease = lease;
    this.#host = host;
    const ack = (count: number) => {
      this.#finished = count;
      this.advance();
      return Promise.resolve();
    };
    this.#inner = assign({ partition: lease.partition, ack, pause: ignore, resume: ignore });
  }

  get signal(): AbortSignal {
    return this.#inner.signal;
  }

  deliver(records: readonly IncomingRecord[]): void {
    if (this.#draining || this.signal.aborted) return;
    for (const record of records) this.#backlog.push(record);
    if (this.#backlog.length > this.#host.window) this.#lease.pause();
    this.advance();
  }

  /** No other member will get what is acknowledged, so all of it runs first. */
  drain(): Promise<void> {
    if (this.signal.aborted) return Promise.resolve();
    this.#draining ??= Promise.withResolvers();
    this.#lease.pause();
    this.advance();
    return this.#draining.promise;
  }

  lost(): void {
    this.#inner.lost();
    this.#host.ackOutcome(this, undefined);
    this.#draining?.resolve();
  }

  advance(): void {
    if (this.#isAcking || this.signal.aborted) return;
    const unfinished = this.#passed - this.#finished;
    if (this.#draining) return unfinished === 0 ? this.lost() : undefined;
    const count = this.#host.isPaused() ? 0 : Math.min(this.#backlog.length, this.#host.window - unfinished);
    if (count > 0) void this.#pass(Array.from({ length: count }, () => this.#backlog.shift()!));
  }

  async #pass(records: IncomingRecord[]): Promise<void> {
    this.#isAcking = true;
    if (this.#backlog.length <= this.#host.window) this.#lease.resume();
    for (let failures = 1; !this.signal.aborted; failures++) {
      try {
        await this.#lease.ack(records.at(-1)!.receipt, true);
        this.#host.ackOutcome(this, undefined);
        this.#inner.deliver(
          records.map(({ id, key, timestamp, body, properties }) => ({
            id,
            key,
            timestamp,
            body,
            properties,
            receipt: ++this.#passed,
          })),
        );
        break;
      } catch (error) {
        if (this.signal.aborted) break;
        this.#host.ackOutcome(this, toRedomqError(error, 'BROKER_UNAVAILABLE', 'Cannot acknowledge'));
        await pause(recoveryDelay(failures), this.signal);
      }
    }
    this.#isAcking = false;
    this.advance();
  }
}

import { RedomqError } from '../ports/index.ts';
import { onAbort } from '../util/on-abort.ts';
import type { Tally } from '../util/tally.ts';
import type { Outgoing } from './outgoing.ts';
import type { SendBuffer } from './send-buffer.ts';

export interface CallTerms {
  readonly timeout: number;
  readonly signal?: AbortSignal | undefined;
  /** Counts the call while it is unsettled. */
  readonly tally?: Tally | undefined;
}

/** One caller's wait for its records. It settles when the last of them has, so that `stored` speaks for them all. */
export class SendCall<Result = unknown> {
  readonly promise: Promise<Result>;
  readonly deadline: number;
  readonly #buffer: SendBuffer;
  readonly #tally: Tally | undefined;
  readonly #waited: boolean;
  readonly #result: Result;
  #resolve!: (result: never) => void;
  #reject!: (error: RedomqError) => void;
  #unsettled: number;
  #firstError: RedomqError | undefined;
  #mayBeStored = false;
  #abortListener: Disposable | undefined;

  /** Throws if the buffer is full. */
  constructor(records: readonly Outgoing[], result: Result, terms: CallTerms, buffer: SendBuffer) {
    this.#waited = buffer.enter(records);
    this.#buffer = buffer;
    this.#result = result;
    this.#unsettled = records.length;
    this.deadline = performance.now() + terms.timeout;
    this.promise = new Promise((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
    if (terms.signal) this.#watch(terms.signal, records);
    this.#tally = terms.tally;
    this.#tally?.begin();
    for (const record of records) record.call = this;
  }

  /** Without an error, the record is stored. */
  settle(record: Outgoing, error?: RedomqError): void {
    record.call = undefined;
    record.outcome = error ?? 'stored';
    this.#buffer.release(record);
    this.#firstError ??= error;
    if (!error || record.stored === 'maybe') this.#mayBeStored = true;
    if (--this.#unsettled > 0) return;

    this.#abortListener?.[Symbol.dispose]();
    this.#buffer.leave(this.#waited);
    this.#tally?.end();
    if (!this.#firstError) return this.#resolve(this.#result as never);
    const { code, message, cause, retryable } = this.#firstError;
    this.#reject(new RedomqError(code, message, { cause, retryable, stored: this.#mayBeStored ? 'maybe' : 'no' }));
  }

  #watch(signal: AbortSignal, records: readonly Outgoing[]): void {
    this.#abortListener = onAbort(signal, () => {
      const error = withdrawn(signal);
      for (const record of records) {
        // It stays queued until its turn, but no longer counts against the buffer.
        if (record.call && record.stored === 'no') record.body = null;
        record.call?.settle(record, error);
      }
    });
  }
}

export function withdrawn(signal: AbortSignal): RedomqError {
  return new RedomqError('ABORTED', 'The send was aborted by its signal.', { cause: signal.reason, stored: 'no' });
}

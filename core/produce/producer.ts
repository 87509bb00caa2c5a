import * as z from 'zod';
import type {
  BatchEntry,
  CallOptions,
  Producer,
  ProducerOptions,
  SendOptions,
  SendResult,
  Topic,
} from '../api/index.ts';
import { invalidMessage } from '../limits.ts';
import { count, parseOptions, positiveDuration, rate } from '../options.ts';
import { RedomqError } from '../ports/index.ts';
import type { Runtime } from '../runtime.ts';
import type { Scope } from '../transaction/scope.ts';
import { Tally } from '../util/tally.ts';
import { ignore } from '../util/time.ts';
import type { OrderedCall } from './call-order.ts';
import { checkOptionNames, Encoder, refusal } from './encode.ts';
import type { Outgoing } from './outgoing.ts';
import { type CallTerms, withdrawn } from './send-call.ts';
import { defaultSendTimeout } from './sender.ts';
import { Throttle } from './throttle.ts';

const producerOptions = z.strictObject({
  timeout: positiveDuration.default(defaultSendTimeout),
  rateLimit: rate.optional(),
  maxLag: count.optional(),
});
/** What a send is left of its timeout, at least, after waiting for its turn. */
const leastTimeout = 100;
const messageOptionNames = ['key', 'properties', 'id', 'tag', 'delay', 'ttl', 'sequence'];
const callOptionNames = new Set(['signal', 'transaction']);
const sendOptionNames = new Set([...messageOptionNames, ...callOptionNames]);
const entryNames = new Set(['body', ...messageOptionNames]);

/** Checks and encodes messages, and hands them to the caller's transaction or else to the sender. */
export class TopicProducer<T> implements Producer<T> {
  readonly topic: Topic<unknown, T>;
  readonly options: Producer['options'];
  readonly #runtime: Runtime;
  readonly #encoder: Encoder;
  readonly #throttle: Throttle | undefined;
  readonly #calls = new Tally();
  readonly #terms: CallTerms;
  #isClosed = false;

  constructor(runtime: Runtime, topic: Topic<unknown, T>, options?: ProducerOptions) {
    this.options = Object.freeze(parseOptions('producer()', producerOptions, options));
    this.topic = topic;
    this.#runtime = runtime;
    this.#encoder = new Encoder(topic, runtime.topics);
    const { rateLimit, maxLag } = this.options;
    if (rateLimit || maxLag) this.#throttle = new Throttle(runtime, this.#encoder.access, this.options);
    this.#terms = { timeout: this.options.timeout, tally: this.#calls };
  }

  get partitions(): number {
    return this.#encoder.access.partitions ?? this.topic.options.partitions;
  }

  // Not `async`, which would cost every message a second promise.
  send(body: T, options: SendOptions = {}): Promise<SendResult> {
    try {
      checkOptionNames(options, sendOptionNames);
      const record = this.#encoder.encode(body, options);
      return this.#submit([record], { id: record.id }, this.#encoder.validate(body), options);
    } catch (error) {
      return Promise.reject(error as RedomqError);
    }
  }

  async sendBatch(entries: readonly BatchEntry<T>[], options: CallOptions = {}): Promise<SendResult[]> {
    checkOptionNames(options, callOptionNames);
    if (!Array.isArray(entries as unknown))
      throw invalidMessage('sendBatch takes an array of { body, key, properties, id }.');
    const checks: Promise<unknown>[] = [];
    const records = Array.from(entries, (entry, index) => {
      try {
        checkOptionNames(entry, entryNames);
        const record = this.#encoder.encode(entry.body, entry);
        const check = this.#encoder.validate(entry.body)?.catch((error: unknown) => refuseEntry(index, error));
        // A later entry may throw before anyone waits for this check.
        check?.catch(ignore);
        if (check) checks.push(check);
        return record;
      } catch (error) {
        return refuseEntry(index, error);
      }
    });
    const results = records.map(({ id }) => ({ id }));
    return this.#submit(records, results, checks.length > 0 ? Promise.all(checks) : undefined, options);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#calls.idle();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #submit<R>(records: Outgoing[], result: R, check: Promise<unknown> | undefined, options: CallOptions): Promise<R> {
    check?.catch(ignore);
    const { signal, transaction } = options;
    if (signal !== undefined || transaction !== undefined) checkCallOptions(options);
    if (this.#isClosed) throw new RedomqError('CLOSED', 'The producer is closed.', { stored: 'no' });
    const ambient = this.#runtime.admit();
    const scope = transaction === false ? undefined : ambient?.scope;
    scope?.assertOpen();
    const terms = signal ? { ...this.#terms, signal } : this.#terms;
    const { callOrder } = this.#encoder.access;
    const turn = this.#throttle?.admit(records, signal);
    if (!check && !turn && callOrder.isClear) return this.#handOver(records, result, terms, scope);

    const waiters = scope?.pendingSends ?? this.#runtime.work;
    const end = performance.now() + terms.timeout;
    // A throttle holds room in the buffer itself, and can say better why a send timed out.
    const room = turn || scope ? undefined : this.#runtime.sender.buffer.reserve(records);
    const call: OrderedCall<R> = {
      records,
      signal,
      gate: check && turn ? Promise.all([check, turn]) : (check ?? turn),
      deadline: turn ? end + 3 * leastTimeout : end,
      isStaged: scope !== undefined,
      proceed: () => {
        room?.();
        return this.#handOver(
          records,
          result,
          { ...terms, timeout: Math.max(end - performance.now(), leastTimeout) },
          scope,
        );
      },
    };
    return waiters.track(() => this.#calls.track(() => callOrder.after(call).finally(room)));
  }

  #handOver<R>(records: Outgoing[], result: R, terms: CallTerms, scope: Scope<unknown> | undefined): Promise<R> {
    if (!scope) return this.#runtime.outlet.send(records, result, terms);
    return scope.stage(records, terms.timeout)?.then(() => result) ?? Promise.resolve(result);
  }
}

function checkCallOptions({ signal, transaction }: CallOptions): void {
  if (signal !== undefined && !(signal instanceof AbortSignal))
    throw refusal('The option signal must be an AbortSignal.');
  if (transaction !== undefined && typeof transaction !== 'boolean')
    throw refusal('The option transaction must be a boolean.');
  if (signal?.aborted) throw withdrawn(signal);
}

function refuseEntry(index: number, thrown: unknown): never {
  const { code, message, cause } = thrown as RedomqError;
  throw new RedomqError(code, `Entry ${index} of the batch is refused, so none was sent. ${message}`, {
    cause,
    stored: 'no',
  });
}

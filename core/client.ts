import { addAbortListener } from 'node:events';
import type * as api from './api/index.ts';
import { asFunction, GroupConsumer } from './consume/consumer.ts';
import { consumerOptions } from './consume/options.ts';
import { closeOptions, parseOptions } from './options.ts';
import type { Capabilities } from './ports/index.ts';
import { TopicProducer } from './produce/producer.ts';
import { closedError, type Runtime } from './runtime.ts';
import type { Medium } from './transaction/medium.ts';
import { Transactions, type Work } from './transaction/transactions.ts';
import { deadline, settledOrAborted, sharedController } from './util/time.ts';

/** Only wiring: each guarantee lives in the part that this hands the call to. */
export class RedomqClient<Db> implements api.Client<Db> {
  readonly #runtime: Runtime;
  readonly #transactions: Transactions<Db>;
  readonly #outOfTime = sharedController();
  #shutdown: Promise<void> | undefined;

  constructor(runtime: Runtime, medium: Medium<Db>) {
    this.#runtime = runtime;
    this.#transactions = new Transactions(runtime, medium);
  }

  get capabilities(): Capabilities | undefined {
    return this.#runtime.supervisor.capabilities;
  }

  get consumers(): api.Consumer[] {
    return [...this.#runtime.consumers];
  }

  producer<T>(topic: api.Topic<unknown, T>, options?: api.ProducerOptions): api.Producer<T> {
    return new TopicProducer(this.#runtime, topic, options);
  }

  async consume<T>(
    topic: api.Topic<T, unknown>,
    options: api.ConsumerOptions,
    listener: api.Listener<T>,
  ): Promise<api.Consumer<T>> {
    if (this.#runtime.isClosing) throw closedError();
    const settings = parseOptions('consume()', consumerOptions, options);
    const given = listener as api.Listener<unknown, never>;
    const consumer = new GroupConsumer(this.#runtime, topic, settings, given, asFunction(given));
    await consumer.join();
    return consumer as api.Consumer as api.Consumer<T>;
  }

  transaction<R>(work: Work<Db, R>, options?: api.TransactionOptions): Promise<R> {
    return this.#transactions.run(work, options);
  }

  on<E extends keyof api.ClientEvents>(event: E, handler: (payload: api.ClientEvents[E]) => unknown): this {
    this.#runtime.reporter.handlersOf(event).add(handler);
    return this;
  }

  off<E extends keyof api.ClientEvents>(event: E, handler: (payload: api.ClientEvents[E]) => unknown): this {
    this.#runtime.reporter.handlersOf(event).delete(handler);
    return this;
  }

  health(): api.Health {
    const { reporter, supervisor, sender, isClosing } = this.#runtime;
    const { problems } = reporter;
    const status = isClosing ? 'closed' : problems.length > 0 ? 'degraded' : 'ok';
    return { status, connected: supervisor.link !== undefined, bufferedBytes: sender.buffer.bytes, problems };
  }

  async close(options?: api.CloseOptions): Promise<void> {
    const { timeout } = parseOptions('close()', closeOptions, options);
    const isDrainedWork = this.#runtime.ambient.getStore()?.isRunning();
    const closed = this.#closeWithin(timeout);
    if (!isDrainedWork) await closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Of several calls, the earliest deadline holds. */
  async #closeWithin(timeout: number): Promise<void> {
    using limit = deadline(timeout, 'The client did not drain in time.');
    using _ = addAbortListener(limit.signal, () => this.#outOfTime.abort());
    await (this.#shutdown ??= this.#shutDown(this.#outOfTime.signal));
  }

  async #shutDown(limit: AbortSignal): Promise<void> {
    const runtime = this.#runtime;
    runtime.isClosing = true;
    await Promise.all([...runtime.consumers].map((consumer) => consumer.closeBy(limit)));
    await settledOrAborted(runtime.work.idle(), limit);
    await settledOrAborted(runtime.sender.buffer.calls.idle(), limit);
    runtime.isClosed = true;
    runtime.sender.close();
    runtime.topics.close();
    await runtime.supervisor.close();
  }
}

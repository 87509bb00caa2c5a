import { addAbortListener } from 'node:events';
import { Administration } from './admin/admin.ts';
import type * as api from './api/index.ts';
import { GroupConsumer } from './consume/consumer.ts';
import { consumerSettings } from './consume/options.ts';
import { pipelineFor } from './consume/pipeline.ts';
import { DelayMovers } from './delay/movers.ts';
import { closeOptions, parseOptions } from './options.ts';
import type { OutboxService } from './outbox/service.ts';
import { type Capabilities, RedomqError } from './ports/index.ts';
import { TopicProducer } from './produce/producer.ts';
import { closedError, needsStore, type Runtime } from './runtime.ts';
import { checkTopic } from './topic.ts';
import type { Medium } from './transaction/medium.ts';
import { Transactions } from './transaction/transactions.ts';
import { deadline, settledOrAborted, sharedController } from './util/time.ts';

type Work<Db, R> = (tx: api.Transaction<Db>) => R | Promise<R>;

function checkWork<Db, R>(work: Work<Db, R>): Work<Db, R> {
  if (typeof work !== 'function')
    throw new RedomqError('INVALID_OPTION', 'A transaction must be given a function to run.');
  return (tx) => work(tx);
}

/** Only wiring: each guarantee lives in the part that this hands the call to. */
export class RedomqClient<Db, Handle> implements api.Client<Db, Handle> {
  readonly admin: api.Admin;
  readonly #runtime: Runtime;
  readonly #movers: DelayMovers;
  readonly #closing = sharedController();
  readonly #transactions: Transactions<Db, Handle>;
  readonly #outbox: OutboxService<Db, Handle> | undefined;
  readonly #outOfTime = sharedController();
  #shutdown: Promise<void> | undefined;

  constructor(runtime: Runtime, medium: Medium<Db, Handle>, outbox?: OutboxService<Db, Handle>) {
    this.admin = new Administration(runtime);
    this.#movers = new DelayMovers(runtime);
    this.#outbox = outbox;
    this.#runtime = runtime;
    this.#transactions = new Transactions(runtime, medium);
  }

  get capabilities(): Capabilities | undefined {
    return this.#runtime.supervisor.capabilities;
  }

  get consumers(): api.Consumer[] {
    return [...this.#runtime.consumers];
  }

  get outbox(): api.OutboxControl {
    if (!this.#outbox) throw needsStore('mq.outbox');
    return this.#outbox;
  }

  producer<T>(topic: api.Topic<unknown, T>, options?: api.ProducerOptions): api.Producer<T> {
    return new TopicProducer(this.#runtime, topic, options);
  }

  consume<T>(
    topic: api.Topic<T, unknown>,
    options: api.ConsumerOptions<T>,
    listener: api.Listener<T, never>,
  ): Promise<api.Consumer<T>> {
    return this.#consume('consume()', topic, options, listener);
  }

  consumeBatch<T>(
    topic: api.Topic<T, unknown>,
    options: api.BatchOptions<T>,
    listener: api.BatchListener<T, never>,
  ): Promise<api.Consumer<T>> {
    return this.#consume('consumeBatch()', topic, options, listener);
  }

  async moveDelayed(topic: api.Topic<unknown, unknown>): Promise<AsyncDisposable> {
    const disposed = new AbortController();
    const signal = AbortSignal.any([disposed.signal, this.#closing.signal]);
    const { ended } = await this.#movers.serveNow(topic, signal);
    void this.#runtime.work.track(() => ended);
    return {
      async [Symbol.asyncDispose]() {
        disposed.abort();
        await ended;
      },
    };
  }

  async transaction<R>(work: Work<Db, R>, options?: api.TransactionOptions): Promise<R> {
    return this.#transactions.run(checkWork(work), options);
  }

  async within<R>(handle: Handle, work: Work<Db, R>): Promise<R> {
    return this.#transactions.within(handle, checkWork(work));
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
    const problems = [
      ...reporter.problems,
      ...this.#runtime.consumers.values().flatMap((consumer) => consumer.problems),
    ];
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

  async #consume<T>(
    call: 'consume()' | 'consumeBatch()',
    topic: api.Topic<T, unknown>,
    options: unknown,
    listener: unknown,
  ): Promise<api.Consumer<T>> {
    const runtime = this.#runtime;
    if (runtime.isClosing) throw closedError();
    const settings = consumerSettings(call, options);
    if (settings.inbox && !this.#outbox) throw needsStore('The option inbox');
    const pipeline = pipelineFor(checkTopic(topic), settings, listener, {
      transactions: this.#transactions,
      reporter: runtime.reporter,
    });
    const consumer = new GroupConsumer(runtime, topic, settings, listener as api.Consumer['listener'], pipeline);
    await consumer.join(this.#movers);
    return consumer as api.Consumer as api.Consumer<T>;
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
    this.#closing.abort(closedError());
    await Promise.all([...runtime.consumers].map((consumer) => consumer.closeBy(limit)));
    await settledOrAborted(runtime.work.idle(), limit);
    await settledOrAborted(runtime.sender.buffer.calls.idle(), limit);
    await this.#outbox?.close(limit);
    runtime.isClosed = true;
    runtime.outlet.close();
    runtime.sender.close();
    runtime.topics.close();
    await runtime.supervisor.close();
  }
}

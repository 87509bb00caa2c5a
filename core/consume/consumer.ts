import { randomUUID } from 'node:crypto';
import { renewDeadLetters } from '../admin/dead-letter-renewal.ts';
import type { CloseOptions, Consumer, HeldKey, Problem, Topic } from '../api/index.ts';
import type { DelayMovers } from '../delay/movers.ts';
import { checkName } from '../limits.ts';
import { closeOptions, parseOptions } from '../options.ts';
import { type Capabilities, type Lease, RedomqError } from '../ports/index.ts';
import type { Runtime } from '../runtime.ts';
import { groupSpec } from '../supervise/topic-access.ts';
import { deadline, settledOrAborted, sharedController } from '../util/time.ts';
import { AckFirst } from './ack-first.ts';
import { Dispatcher } from './dispatcher.ts';
import { type HeldPartition, Membership } from './membership.ts';
import type { ConsumerSettings } from './options.ts';
import type { Pipeline } from './pipeline.ts';
import { heldKeys, skipMessage, stalledPartitions } from './stuck-keys.ts';

/** The user's handle on one member of a group. */
export class GroupConsumer implements Consumer {
  readonly sessionId = randomUUID();
  readonly topic: Topic;
  readonly group: string;
  readonly options: ConsumerSettings;
  readonly listener: Consumer['listener'];
  readonly #runtime: Runtime;
  readonly #dispatcher: Dispatcher;
  readonly #membership: Membership;
  readonly #closing = sharedController();
  /** What a member does for its topic besides running listeners. Each ends once `#closing` aborts. */
  #chores: Promise<unknown> = Promise.resolve();
  #isPaused = false;

  constructor(
    runtime: Runtime,
    topic: Topic,
    options: ConsumerSettings,
    listener: Consumer['listener'],
    pipeline: Pipeline,
  ) {
    const access = runtime.topics.accessTo(topic);
    this.topic = topic;
    this.group = checkName('group', options.group);
    this.options = options;
    this.listener = listener;
    this.#runtime = runtime;
    this.#dispatcher = new Dispatcher(runtime, topic, options, pipeline);
    this.#membership = new Membership(access, groupSpec(this.group, options.from), runtime.reporter, {
      source: this.#dispatcher.source,
      check: (capabilities) => this.#check(capabilities),
      isPaused: () => this.#isPaused,
      assign: (lease, capabilities) => this.#assign(lease, capabilities),
    });
  }

  get partitions(): number[] {
    return [...new Set(this.#dispatcher.tenures.values().map(({ partition }) => partition))].sort((a, b) => a - b);
  }

  get problems(): Problem[] {
    return stalledPartitions(this.#dispatcher);
  }

  async join(movers: DelayMovers): Promise<void> {
    const runtime = this.#runtime;
    runtime.consumers.add(this);
    try {
      await this.#membership.join();
    } catch (error) {
      runtime.consumers.delete(this);
      throw error;
    }
    const { signal } = this.#closing;
    this.#chores = Promise.all([
      movers.serve(this.topic, signal),
      renewDeadLetters(runtime, this.topic, this.group, signal),
    ]);
  }

  pause(): void {
    this.#isPaused = true;
    // What is acknowledged already has to run here or never.
    this.#dispatcher.isPaused = this.options.delivery === 'at-least-once';
  }

  resume(): void {
    this.#isPaused = this.#dispatcher.isPaused = false;
    for (const held of this.#membership.partitions) if (held instanceof AckFirst) held.advance();
    this.#dispatcher.dispatch();
  }

  inspect(): HeldKey[] {
    return heldKeys(this.#dispatcher);
  }

  skip(id: string): Promise<boolean> {
    return skipMessage(this.#dispatcher, id);
  }

  async close(options?: CloseOptions): Promise<void> {
    const { timeout } = parseOptions('close()', closeOptions, options);
    const caller = this.#runtime.ambient.getStore();
    const isOwnListener = caller?.consumer === this.#dispatcher && caller.isRunning();
    const closed = this.#closeWithin(timeout);
    if (!isOwnListener) await closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async closeBy(limit: AbortSignal): Promise<void> {
    this.#closing.abort(new RedomqError('CLOSED', 'The consumer is closed.'));
    await this.#membership.leave(limit);
    await settledOrAborted(this.#chores, limit);
    this.#dispatcher.close();
    this.#runtime.consumers.delete(this);
  }

  async #closeWithin(timeout: number): Promise<void> {
    using limit = deadline(timeout, 'The consumer did not drain in time.');
    await this.closeBy(limit.signal);
  }

  #check({ readsAhead }: Capabilities): void {
    if (readsAhead || !this.options.resequence) return;
    const why = 'this connection gets no later message while an earlier one is held, so a gap could never close';
    throw new RedomqError('UNSUPPORTED', `The option resequence cannot work here: ${why}.`);
  }

  #assign(lease: Lease, capabilities: Capabilities): HeldPartition {
    const dispatcher = this.#dispatcher;
    if (this.options.delivery === 'at-least-once') return dispatcher.assign(lease, capabilities);
    const { window } = this.options;
    const host = { window, isPaused: () => this.#isPaused, ackOutcome: dispatcher.ackOutcome.bind(dispatcher) };
    return new AckFirst(lease, host, (inner) => dispatcher.assign(inner, { window, readsAhead: true }));
  }
}

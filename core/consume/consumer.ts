import { randomUUID } from 'node:crypto';
import type { CloseOptions, Consumer, Listener, Message, Topic } from '../api/index.ts';
import { checkName } from '../limits.ts';
import { closeOptions, parseOptions } from '../options.ts';
import { RedomqError } from '../ports/index.ts';
import type { Runtime } from '../runtime.ts';
import { groupSpec } from '../supervise/topic-access.ts';
import { deadline } from '../util/time.ts';
import { decodingFor } from './decode.ts';
import type { Delivery } from './delivery.ts';
import { Dispatcher } from './dispatcher.ts';
import { Membership } from './membership.ts';
import type { ConsumerSettings } from './options.ts';

export type ListenerFunction = (message: Delivery, ...rest: unknown[]) => unknown;

export function asFunction(listener: Listener<unknown, never>): ListenerFunction {
  const given = listener as Listener<unknown, unknown[]> | undefined;
  if (typeof given === 'function') return given;
  if (typeof given?.onMessage === 'function') return (message: Message, ...rest) => given.onMessage(message, ...rest);
  throw new RedomqError('INVALID_OPTION', 'A listener must be a function, or an object with an onMessage method.');
}

/** The user's handle on one member of a group. */
export class GroupConsumer implements Consumer {
  readonly sessionId = randomUUID();
  readonly topic: Topic;
  readonly group: string;
  readonly options: ConsumerSettings;
  readonly listener: Listener<unknown, never>;
  readonly #runtime: Runtime;
  readonly #dispatcher: Dispatcher;
  readonly #membership: Membership;

  constructor(
    runtime: Runtime,
    topic: Topic,
    options: ConsumerSettings,
    listener: Listener<unknown, never>,
    call: ListenerFunction,
  ) {
    const access = runtime.topics.accessTo(topic);
    this.topic = topic;
    this.group = checkName('group', options.group);
    this.options = Object.freeze(options);
    this.listener = listener;
    this.#runtime = runtime;
    this.#dispatcher = new Dispatcher(runtime, topic, options, decodingFor(topic, call));
    this.#membership = new Membership(access, groupSpec(this.group, options.from), this.#dispatcher, runtime.reporter);
  }

  get partitions(): number[] {
    return [...new Set(this.#dispatcher.tenures.values().map(({ partition }) => partition))].sort((a, b) => a - b);
  }

  async join(): Promise<void> {
    this.#runtime.consumers.add(this);
    try {
      await this.#membership.join();
    } catch (error) {
      this.#runtime.consumers.delete(this);
      throw error;
    }
  }

  pause(): void {
    this.#dispatcher.isPaused = true;
  }

  resume(): void {
    this.#dispatcher.isPaused = false;
    this.#dispatcher.dispatch();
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
    await this.#membership.leave(limit);
    this.#dispatcher.close();
    this.#runtime.consumers.delete(this);
  }

  async #closeWithin(timeout: number): Promise<void> {
    using limit = deadline(timeout, 'The consumer did not drain in time.');
    await this.closeBy(limit.signal);
  }
}

import type { Channel, Link } from './amqplib.ts';
import { isDisagreement, replyCodes, unless } from './errors.ts';
import { registerValue } from './names.ts';

const PARALLEL_CALLS = 16;

/**
 * Calls to the broker, on a pool of channels: one takes a call at a time, and any refusal closes it.
 *
 * AMQP stores no metadata, so facts are kept as exchanges that route nothing. They are as durable and consistent as
 * the queues that they describe, and a memory alarm blocks neither reading nor writing them.
 */
export class Control {
  readonly #link: Link;
  readonly #idle: Channel[] = [];
  readonly #closed = new WeakSet<Channel>();
  readonly #waiting: (() => void)[] = [];
  #calls = 0;

  constructor(link: Link) {
    this.#link = link;
  }

  async call<T>(work: (channel: Channel) => Promise<T>): Promise<T> {
    if (++this.#calls > PARALLEL_CALLS) await new Promise<void>((resolve) => this.#waiting.push(resolve));
    let channel: Channel | undefined;
    try {
      channel = this.#idle.pop() ?? (await this.#open());
      return await work(channel);
    } finally {
      if (channel && !this.#closed.has(channel)) this.#idle.push(channel);
      this.#calls--;
      this.#waiting.shift()?.();
    }
  }

  async #open(): Promise<Channel> {
    const channel = await this.#link.openChannel(() => this.#closed.add(channel));
    return channel;
  }

  /** Needs no permission. */
  hasExchange(exchange: string): Promise<boolean> {
    return unless(
      replyCodes.notFound,
      this.call((channel) => channel.checkExchange(exchange)),
    );
  }

  hasQueue(queue: string): Promise<boolean> {
    return unless(
      replyCodes.notFound,
      this.call((channel) => channel.checkQueue(queue)),
    );
  }

  async deleteExchanges(...exchanges: string[]): Promise<void> {
    await Promise.all(exchanges.map((exchange) => this.call((channel) => channel.deleteExchange(exchange))));
  }

  /** Sets a marker that lasts until it is deleted. */
  async mark(marker: string): Promise<void> {
    await this.call((channel) => channel.assertExchange(marker, 'direct', { internal: true }));
  }

  /** Sets a marker that the broker deletes together with `exchange`, whoever deletes that. */
  async markWhile(marker: string, exchange: string): Promise<void> {
    await this.call((channel) => channel.assertExchange(marker, 'direct', { internal: true, autoDelete: true }));
    const bound = this.call((channel) => channel.bindExchange(exchange, marker, ''));
    if (!(await unless(replyCodes.notFound, bound))) await this.deleteExchanges(marker);
    await bound;
  }

  /**
   * Writes the first candidate to a register unless it holds a value, and resolves to the candidate that it then holds.
   * The broker compares the `alternate-exchange` of a repeated declare, which makes this atomic.
   */
  async agree<T extends string | number>(register: string, candidates: Iterable<T>): Promise<T | undefined> {
    for (const candidate of new Set(candidates)) {
      const options = { internal: true, alternateExchange: registerValue(candidate) };
      try {
        await this.call((channel) => channel.assertExchange(register, 'direct', options));
        return candidate;
      } catch (thrown) {
        if (!isDisagreement(thrown)) throw thrown;
      }
    }
    return undefined;
  }
}

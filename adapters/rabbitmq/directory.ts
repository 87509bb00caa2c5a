import type { Link } from './amqplib.ts';
import type { Control } from './control.ts';
import { directory, refuser, TopicNames } from './names.ts';

const NO_BODY = Buffer.alloc(0);

/**
 * Tells which topics exist, quietly. Asked outright about one that does not, the broker logs an error and closes the
 * channel. So an empty message is routed by the topic's name first: it is refused if the name leads nowhere.
 */
export class Directory {
  readonly #control: Control;
  readonly #publishing: Link;
  readonly #found = new Set<string>();

  constructor(control: Control, publishing: Link) {
    this.#control = control;
    this.#publishing = publishing;
  }

  /** The entry lasts as long as the topic's exchange. */
  async add(names: TopicNames): Promise<void> {
    await this.#control.markWhile(names.listed, names.exchange);
    await this.#control.call(async (channel) => {
      await channel.assertExchange(directory, 'direct', { alternateExchange: refuser });
      await channel.bindExchange(names.listed, directory, names.listed);
    });
  }

  async existing(topics: readonly string[]): Promise<string[]> {
    const exists = await Promise.all(topics.map((topic) => this.#has(new TopicNames(topic))));
    return topics.filter((_, index) => exists[index]);
  }

  async #has(names: TopicNames): Promise<boolean> {
    if (!this.#found.has(names.topic) && (await this.#isRefused(names))) return false;
    const exists = await this.#control.hasExchange(names.made);
    if (exists) this.#found.add(names.topic);
    else this.#found.delete(names.topic);
    return exists;
  }

  /** In an alarm, or without the right to publish, nothing is learned. */
  async #isRefused({ listed }: TopicNames): Promise<boolean> {
    const link = this.#publishing;
    if (link.alarm !== undefined) return false;
    return (await link.unlessAlarmed(link.publish(directory, listed, NO_BODY)).catch(() => undefined)) === false;
  }
}

import type { Client, Consumer, ConsumerOptions, Message, RedomqError, Topic } from '../../index.ts';
import type { Tap } from './tap.ts';

export type Until = (what: string, condition: () => unknown) => Promise<void>;

/** A member of a group, with what it has run. */
export interface Member<T> {
  readonly consumer: Consumer<T>;
  /** Every run of the listener, as it began. */
  readonly started: Message<T>[];
  /** The runs that returned. */
  readonly finished: Message<T>[];
  /** Waits until this many runs have returned. */
  take(count: number): Promise<Message<T>[]>;
  /** Waits for this body, and gives those that came before it. A marker shows that nothing else is on its way. */
  before(marker: T): Promise<T[]>;
}

/** The key of cases that need only one. */
export const keyed = { key: 'k' } as const;

/** One client, and the tap under it. */
export class Session {
  readonly mq: Client;
  readonly tap: Tap;
  readonly errors: RedomqError[] = [];
  readonly #until: Until;

  constructor(mq: Client, tap: Tap, until: Until) {
    this.mq = mq;
    this.tap = tap;
    this.#until = until;
    mq.on('error', (error) => this.errors.push(error)).on('deadLetter', () => {});
  }

  /** Joins the group `g`, unless the options name another. */
  async join<T>(
    topic: Topic<T, unknown>,
    options: Partial<ConsumerOptions<T>> = {},
    listener: (message: Message<T>) => unknown = () => {},
  ): Promise<Member<T>> {
    const started: Message<T>[] = [];
    const finished: Message<T>[] = [];
    const consumer = await this.mq.consume(topic, { group: 'g', ...options }, async (message) => {
      started.push(message);
      await listener(message);
      finished.push(message);
    });
    return {
      consumer,
      started,
      finished,
      take: async (count) => {
        await this.#until(`${count} messages from ${topic.name}`, () => finished.length >= count);
        return [...finished];
      },
      before: async (marker) => {
        await this.#until(`the message ${String(marker)}`, () => finished.some(({ body }) => body === marker));
        const bodies = bodiesOf(finished);
        return bodies.slice(0, bodies.indexOf(marker));
      },
    };
  }

  /** Sends these bodies on the one key, each with its text as its id. */
  async send(topic: Topic, ...bodies: (string | number)[]): Promise<void> {
    await this.mq.producer(topic).sendBatch(bodies.map((body) => ({ body, id: String(body), ...keyed })));
  }

  /** Sends each body on a key of its own, one after the other: sends of different keys that overlap have no order. */
  async sendApart(topic: Topic, ...bodies: (string | number)[]): Promise<void> {
    for (const body of bodies) await this.mq.producer(topic).send(body, { id: String(body), key: body });
  }

  /** Every body that a group gets on the one key, up to a marker that is sent now. */
  async read(topic: Topic, options?: Partial<ConsumerOptions>): Promise<unknown[]> {
    const member = await this.join(topic, options);
    await this.send(topic, 'marker');
    return member.before('marker');
  }
}

export function idsOf(messages: readonly { readonly id: string }[]): string[] {
  return messages.map(({ id }) => id);
}

export function bodiesOf<T>(messages: readonly Message<T>[]): T[] {
  return messages.map(({ body }) => body);
}

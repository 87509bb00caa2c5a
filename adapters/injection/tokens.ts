import { type Client, type Producer, type ProducerOptions, RedomqError, type Topic } from '../../index.ts';

/** Names something in a container. It is a class, since that is what containers infer a type from. */
export type Token<T> = (abstract new (...args: any[]) => T) & { readonly prototype: T };

/** A topic, or a topic with its producer's options. */
export type ProducerEntry = Topic<unknown, any> | (ProducerOptions & { readonly topic: Topic<unknown, any> });

export function token<T>(name: string): Token<T> {
  // A container that builds whatever class it is asked for must not hand out an empty object.
  class Unbound {
    constructor() {
      throw new RedomqError('INVALID_OPTION', `${name} is not bound in this container. See docs/injection.md.`);
    }
  }
  return Object.defineProperty(Unbound, 'name', { value: name }) as unknown as Token<T>;
}

/** The token of the client. */
export const redomqClient: Token<Client<any>> = token('redomqClient');

const producerTokens = new Map<string, Token<unknown>>();

/** The token of a topic's producer. Topics of one name share it. */
export function producerOf<T>(topic: Topic<unknown, T>): Token<Producer<T>> {
  const name = `producerOf(${nameOf(topic)})`;
  return producerTokens.getOrInsertComputed(name, token) as Token<Producer<T>>;
}

/** Each entry's token, and how to make its producer. */
export function producerBindings(entries: readonly ProducerEntry[]) {
  const bindings = new Map<Token<Producer>, (mq: Client<any>) => Producer>();
  for (const entry of entries) {
    const { topic, ...options } = Object(entry).topic ? (entry as { topic: Topic }) : { topic: entry as Topic };
    if (bindings.has(producerOf(topic))) {
      throw new RedomqError('INVALID_OPTION', `The topic ${topic.name} is listed twice. List each topic once.`);
    }
    bindings.set(producerOf(topic), (mq) => mq.producer(topic, options));
  }
  return bindings;
}

export function nameOf(topic: Topic<unknown, unknown>): string {
  if (typeof topic?.name === 'string' && topic.options) return topic.name;
  throw new RedomqError(
    'INVALID_OPTION',
    "Expected a topic. Declare one with topic('name'); if you did, a circular import may have left it undefined.",
  );
}

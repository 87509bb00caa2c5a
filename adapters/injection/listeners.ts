import type { BatchOptions, Client, CloseOptions, Consumer, Message, Topic, Transaction } from '../../index.ts';

/** What a scope per message is about. */
export interface ListenerContext<T = unknown, Db = unknown> {
  /** Of a batch, the first. */
  readonly message: Message<T>;
  /** The batch, or the one message. */
  readonly messages: readonly Message<T>[];
  /** The inbox's transaction. */
  readonly tx: Transaction<Db> | undefined;
}

/** A listener as the client calls it. */
export type Call = (delivered: Message | Message[], tx?: Transaction<unknown>) => unknown;

export interface Subscription {
  readonly topic: Topic<unknown, unknown>;
  readonly options: BatchOptions<any>;
  readonly isBatch: boolean;
}

/** Listeners that were started together. */
export interface Listeners extends AsyncDisposable {
  /** In the order of their declarations. */
  readonly consumers: readonly Consumer[];
  /** Lets running listeners finish, and leaves every group. The client stays open, so everyone can still send. */
  close(options?: CloseOptions): Promise<void>;
}

export function contextOf(...[delivered, tx]: Parameters<Call>): ListenerContext {
  const messages = Array.isArray(delivered) ? delivered : [delivered];
  return { message: messages[0]!, messages, tx };
}

/** Starts all or none. They join side by side, since a join can take seconds. */
export async function startAll(
  mq: Client<unknown>,
  listeners: readonly (Subscription & { readonly call: Call })[],
): Promise<Listeners> {
  const joins = await Promise.allSettled(
    listeners.map(({ topic, options, isBatch, call }) =>
      isBatch ? mq.consumeBatch(topic, options, call) : mq.consume(topic, options, call),
    ),
  );
  const consumers = joins.flatMap((join) => (join.status === 'fulfilled' ? [join.value] : []));
  const close = async (options?: CloseOptions) => {
    await Promise.all(consumers.map((consumer) => consumer.close(options)));
  };
  const failure = joins.find((join) => join.status === 'rejected');
  if (!failure) return { consumers, close, [Symbol.asyncDispose]: () => close() };
  await close();
  throw failure.reason;
}

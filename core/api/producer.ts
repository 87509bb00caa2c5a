import type { Properties } from '../ports/index.ts';
import type { Topic } from './topic.ts';

/** 7, 7n and '7' are one key. */
export type Key = string | number | bigint;

export interface MessageOptions {
  /** Messages of one key are consumed one at a time, in send order. Up to 255 bytes of UTF-8. */
  readonly key?: Key | undefined;
  readonly properties?: Properties | undefined;
  /** Default: a new UUID. */
  readonly id?: string | undefined;
  /** A label that a group's `tags` select by. */
  readonly tag?: string | undefined;
  /** Milliseconds from this call until the message joins its key's order. Up to 366 days. */
  readonly delay?: number | undefined;
  /** Milliseconds from this call after which it is dead-lettered instead of consumed. Default: the topic's. */
  readonly ttl?: number | undefined;
  /** Its number within its key, for consumers that `resequence`. */
  readonly sequence?: number | undefined;
}

export interface CallOptions {
  /** Withdraws the send. If it is already on the wire, it fails with `stored: 'maybe'`. */
  readonly signal?: AbortSignal | undefined;
  /** `false` sends at once, even inside a transaction. */
  readonly transaction?: boolean | undefined;
}

export interface SendOptions extends MessageOptions, CallOptions {}

export interface BatchEntry<T> extends MessageOptions {
  readonly body: T;
}

export interface SendResult {
  readonly id: string;
}

export interface ProducerOptions {
  /** How long a send may take, waiting for room and for the broker included. Default 30,000 ms. */
  readonly timeout?: number;
  /** Messages a second. Faster sends wait, until their timeout. */
  readonly rateLimit?: number;
  /** Sends wait, until their timeout, while any group is this many messages behind. */
  readonly maxLag?: number;
}

/** Sends to one topic. One client's calls are ordered by call, awaited or not. */
export interface Producer<T = unknown> extends AsyncDisposable {
  readonly topic: Topic<unknown, T>;
  readonly options: ProducerOptions & { readonly timeout: number };
  /** The broker's partition count once the topic has been used, and the declared one until then. */
  readonly partitions: number;
  /** Resolves once the broker has stored the message; inside a transaction, once it is staged. */
  send(body: T, options?: SendOptions): Promise<SendResult>;
  /** Sends in order. One invalid entry refuses them all. If the broker fails some, the others may be stored. */
  sendBatch(entries: readonly BatchEntry<T>[], options?: CallOptions): Promise<SendResult[]>;
  /** Refuses further sends and waits for those under way. */
  close(): Promise<void>;
}

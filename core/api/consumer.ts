import type { Dedup, Isolation, Properties } from '../ports/index.ts';
import type { Topic } from './topic.ts';

export interface Message<T = unknown> {
  readonly id: string;
  readonly topic: string;
  readonly partition: number;
  readonly key: string | undefined;
  /** When it was sent, in milliseconds since the epoch. */
  readonly timestamp: number;
  /** The sender's properties, and no others. */
  readonly properties: Properties;
  readonly body: T;
  /** Counts from 1, and starts again when the partition changes hands. */
  readonly attempt: number;
  /** Aborts when this member loses the partition, the listener's `timeout` passes, or `close()` runs out of time. */
  readonly signal: AbortSignal;
  /** On a dead-letter topic: why the message is there. */
  readonly deadLetter: DeadLetterInfo | undefined;
}

export interface DeadLetterInfo {
  readonly topic: string;
  readonly group: string;
  readonly partition: number;
  /** The attempts ran out; `retry.when` said no; or the codec or the schema refused the body. */
  readonly reason: 'attempts' | 'refused' | 'undecodable';
  /** The last error's text, cut to 1,000 characters. */
  readonly error: string;
  readonly attempts: number;
  /** When it was dead-lettered, in milliseconds since the epoch. */
  readonly at: number;
}

/** Returning acknowledges; throwing retries. */
export type Listener<T = unknown, Rest extends unknown[] = []> =
  | ((message: Message<T>, ...rest: Rest) => unknown)
  | { onMessage(message: Message<T>, ...rest: Rest): unknown };

export interface RetryOptions {
  /** Runs in all, the first included, before the message is dead-lettered. Default 16. `Infinity` never skips. */
  readonly attempts?: number;
  /** The first back-off, which then doubles, with jitter. Default 100 ms. */
  readonly delay?: number;
  /** Default 60,000 ms. */
  readonly maxDelay?: number;
  /** `false` dead-letters the message at once. */
  readonly when?: (error: unknown, message: Message) => boolean;
}

export interface ConsumerOptions<T = unknown> {
  /** Its members share the topic's partitions. Each group gets every message. */
  readonly group: string;
  /** Listeners that may run at once. Default 32. */
  readonly concurrency?: number;
  /** How many messages of a partition may be started from the oldest unfinished one on. Default 1,024. */
  readonly window?: number;
  readonly retry?: RetryOptions;
  /** A listener that takes longer is aborted, and the attempt has failed. Default: no limit. */
  readonly timeout?: number;
  /** Where a new group starts. Default `'earliest'`. */
  readonly from?: 'earliest' | 'latest';
  /** Runs the listener in a transaction that also claims the message's id, so its effect happens once. Needs a store. */
  readonly inbox?: boolean;
  /** Of the inbox's transaction. Default: the database's own. */
  readonly isolation?: Isolation;
  /** Skips messages whose id is marked as done. Weaker than the inbox: a crash before the mark repeats the effect. */
  readonly dedup?: Dedup;
  /** The id that `inbox` or `dedup` goes by, for other clients' messages that carry none. Default: `message.id`. */
  idOf?(message: Message<T>): string | number | bigint;
  /** How long `inbox` or `dedup` remembers an id, in milliseconds. Default 14 days for the inbox, 1 day for `dedup`. */
  readonly remember?: number;
}

export interface CloseOptions {
  /** How long to wait for running listeners and buffered sends. Default 30,000 ms. */
  readonly timeout?: number;
}

/** One member of a group. */
export interface Consumer<T = unknown> extends AsyncDisposable {
  /** Names this member for as long as it lives. */
  readonly sessionId: string;
  readonly topic: Topic<T, unknown>;
  readonly group: string;
  /** With the defaults filled in. */
  readonly options: ConsumerOptions;
  /** The partitions that this member is known to hold. RabbitMQ and RocketMQ tell only by delivering. */
  readonly partitions: readonly number[];
  readonly listener: Listener<T, never>;
  /** Starts no further listener, and stays a member. */
  pause(): void;
  resume(): void;
  /**
   * Lets running listeners finish, acknowledges them and leaves the group. Called from one of its own listeners, it
   * resolves without waiting, since it would wait for its caller.
   */
  close(options?: CloseOptions): Promise<void>;
}

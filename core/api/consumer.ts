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
  readonly tag: string | undefined;
  readonly sequence: number | undefined;
  /** On a dead-letter topic: why the message is there. */
  readonly deadLetter: DeadLetterInfo | undefined;
}

/**
 * The attempts ran out; `retry.when` said no; the codec or the schema refused the body; its `ttl` passed;
 * `consumer.skip` was called; or its `sequence` came after its key had gone on without it.
 */
export type DeadLetterReason = 'attempts' | 'refused' | 'undecodable' | 'expired' | 'skipped' | 'late';

export interface DeadLetterInfo {
  readonly topic: string;
  readonly group: string;
  readonly partition: number;
  readonly reason: DeadLetterReason;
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

/** Gets each key's messages in order. Throwing has the batch run again in halves, until one message fails alone. */
export type BatchListener<T = unknown, Rest extends unknown[] = []> =
  | ((messages: Message<T>[], ...rest: Rest) => unknown)
  | { onMessages(messages: Message<T>[], ...rest: Rest): unknown };

export interface ResequenceOptions {
  /** How long a key waits for a missing number before it reports the gap and goes on. Default 5,000 ms. */
  readonly wait?: number;
  /** The number that a key begins with. Default 1. */
  readonly first?: number;
  /**
   * The number that a key needs next, from your own records; `undefined` for a new key. Asked when this member first
   * meets a key. Without it, a key that does not begin with `first` waits `wait`, then starts at the lowest number seen.
   */
  next?(this: void, key: string): number | undefined | Promise<number | undefined>;
}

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
  /** `'at-most-once'` acknowledges before the listener runs: nothing runs twice, and a crash loses up to a window. */
  readonly delivery?: 'at-least-once' | 'at-most-once';
  /** Messages a second that this member starts, retries included. */
  readonly rateLimit?: number;
  /** Takes only messages sent with one of these tags. Give every member of a group the same. */
  readonly tags?: readonly string[];
  /** Takes only messages for which this is true. Give every member of a group the same. */
  filter?(this: void, message: Message<T>): boolean;
  /** Runs each key's messages in the order of their `sequence`, and drops repeats. */
  readonly resequence?: boolean | ResequenceOptions;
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

export interface BatchOptions<T = unknown> extends ConsumerOptions<T> {
  /** The most messages in a batch. Default 100, and at most 10,000. */
  readonly size?: number;
  /** How long a smaller batch waits to fill. Default 100 ms. */
  readonly wait?: number;
}

/** A message that holds back the later ones of its key. */
export interface HeldKey<T = unknown> {
  readonly key: string | undefined;
  readonly message: Message<T>;
  readonly state: 'running' | 'retrying' | 'dead-lettering';
  /** The attempt that is running, or that failed last. */
  readonly attempt: number;
  readonly lastError: unknown;
  /** Milliseconds since it first failed or, if it has not, since it started. */
  readonly age: number;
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
  readonly listener: Listener<never, never> | BatchListener<never, never>;
  /** Starts no further listener, and stays a member. */
  pause(): void;
  resume(): void;
  /** The messages that are running or being retried here, the longest held first. */
  inspect(): HeldKey<T>[];
  /** Dead-letters a message that `inspect` shows, aborting it if it runs. Resolves to whether it did. */
  skip(id: string): Promise<boolean>;
  /**
   * Lets running listeners finish, acknowledges them and leaves the group. Called from one of its own listeners, it
   * resolves without waiting, since it would wait for its caller.
   */
  close(options?: CloseOptions): Promise<void>;
}

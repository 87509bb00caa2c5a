import type { Capabilities, Driver, RedomqError, Store } from '../ports/index.ts';
import type { Admin } from './admin.ts';
import type {
  BatchListener,
  BatchOptions,
  CloseOptions,
  Consumer,
  ConsumerOptions,
  DeadLetterInfo,
  Listener,
  Message,
} from './consumer.ts';
import type { OutboxControl } from './outbox.ts';
import type { Producer, ProducerOptions } from './producer.ts';
import type { Topic } from './topic.ts';
import type { Transaction, TransactionOptions } from './transaction.ts';

export interface ConnectOptions<Db = unknown, Handle = Db> {
  /** Default: `REDOMQ_URL`. */
  readonly url?: string | URL | undefined;
  /** The database that transactions run on, and that holds the outbox and the inbox. */
  readonly store?: Store<Db, Handle>;
  /** With a store: `'always'` sends through the outbox outside transactions too. Default `'transactions'`. */
  readonly outbox?: 'transactions' | 'always';
  /** With a store: `false` leaves relaying to other processes. Default `true`. */
  readonly relay?: boolean;
  /** With a store: names the broker in outbox rows. Default: the URL's scheme, hosts and path. */
  readonly destination?: string;
  /** Further drivers, by URL scheme. They win over the built-in ones. */
  readonly drivers?: Readonly<Record<string, Driver>>;
  /** Whether first use creates a topic. Default `true`. */
  readonly autoCreate?: boolean;
  /** Default 1,000,000, which a stock Kafka takes. */
  readonly maxBodyBytes?: number;
  /** Default 32 MiB. Past it, up to 100,000 further calls of up to three times its size wait; more are refused. */
  readonly sendBufferBytes?: number;
  /** How long one attempt to connect may take. Default 10,000 ms. */
  readonly connectTimeout?: number;
  /** How often topics in use are checked for new partitions. Default 15,000 ms. */
  readonly refreshInterval?: number;
}

export interface RetryEvent {
  readonly message: Message;
  readonly group: string;
  readonly error: unknown;
  /** Milliseconds until the next attempt. */
  readonly delay: number;
}

export interface DeadLetterEvent extends Omit<DeadLetterInfo, 'error'> {
  readonly id: string;
  readonly key: string | undefined;
  /** What was thrown. */
  readonly error: unknown;
}

/** An error or a dead letter that nobody listens for goes to `process.emitWarning`. */
export interface ClientEvents {
  error: RedomqError;
  retry: RetryEvent;
  deadLetter: DeadLetterEvent;
}

export interface Health {
  /** `'degraded'` while there is any problem. */
  readonly status: 'ok' | 'degraded' | 'closed';
  readonly connected: boolean;
  /** Bytes of the sends that are not yet settled. */
  readonly bufferedBytes: number;
  /** What is failing now, and being tried again. */
  readonly problems: readonly Problem[];
}

export interface Problem {
  /** Such as `connection` or `consumer orders/billing`. */
  readonly source: string;
  readonly error: RedomqError;
  /** Milliseconds since the epoch. */
  readonly since: number;
}

export interface Client<Db = unknown, Handle = Db> extends AsyncDisposable {
  /** What this backend can do; unknown until the broker has been reached. */
  readonly capabilities: Capabilities | undefined;
  /** The consumers that are open. */
  readonly consumers: readonly Consumer[];
  readonly admin: Admin;
  /** Needs a store. */
  readonly outbox: OutboxControl;
  /** Does no I/O. */
  producer<T>(topic: Topic<unknown, T>, options?: ProducerOptions): Producer<T>;
  /** Resolves once the group exists and this member has joined. */
  consume<T>(
    topic: Topic<T, unknown>,
    options: ConsumerOptions<NoInfer<T>> & { inbox: true },
    listener: Listener<NoInfer<T>, [tx: Transaction<Db>]>,
  ): Promise<Consumer<T>>;
  consume<T>(
    topic: Topic<T, unknown>,
    options: ConsumerOptions<NoInfer<T>>,
    listener: Listener<NoInfer<T>>,
  ): Promise<Consumer<T>>;
  /** Like `consume`, with up to `concurrency` batches running at once. With `inbox`, a batch is one transaction. */
  consumeBatch<T>(
    topic: Topic<T, unknown>,
    options: BatchOptions<NoInfer<T>> & { inbox: true },
    listener: BatchListener<NoInfer<T>, [tx: Transaction<Db>]>,
  ): Promise<Consumer<T>>;
  consumeBatch<T>(
    topic: Topic<T, unknown>,
    options: BatchOptions<NoInfer<T>>,
    listener: BatchListener<NoInfer<T>>,
  ): Promise<Consumer<T>>;
  /** Moves the topic's delayed messages as they fall due, until disposed of. Every consumer of the topic does so too. */
  moveDelayed(topic: Topic<unknown, unknown>): Promise<AsyncDisposable>;
  /** Runs `work`, again on a conflict. Its sends are made once, and only if it returns. Nested, it is a savepoint. */
  transaction<R>(work: (tx: Transaction<Db>) => R | Promise<R>, options?: TransactionOptions): Promise<R>;
  /**
   * Joins a transaction that the user's own client began: each send inside `work` is written through that handle at
   * once. Commit and redo are the owner's, so `whileCommit` and `whileRollback` are refused.
   */
  within<R>(handle: Handle, work: (tx: Transaction<Db>) => R | Promise<R>): Promise<R>;
  on<E extends keyof ClientEvents>(event: E, handler: (payload: ClientEvents[E]) => unknown): this;
  off<E extends keyof ClientEvents>(event: E, handler: (payload: ClientEvents[E]) => unknown): this;
  health(): Health;
  /**
   * Drains consumers, open transactions and buffered sends, then disconnects. Meanwhile only they may still send.
   * Called from a listener or a transaction, it resolves without waiting, since it would wait for its caller.
   */
  close(options?: CloseOptions): Promise<void>;
}

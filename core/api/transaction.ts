import type { Isolation } from '../ports/index.ts';
import type { SendOptions, SendResult } from './producer.ts';
import type { Topic } from './topic.ts';

export interface TransactionOptions {
  /** Runs in all, the first included, before a conflict rejects as `TOO_MANY_CONFLICTS`. Default 100. */
  readonly attempts?: number;
  /** Needs a store. Default: the database's own. */
  readonly isolation?: Isolation;
  /** Begins a transaction of its own, even inside another. */
  readonly independent?: boolean;
}

/** One run of a transaction, or one savepoint. */
export interface Transaction<Db = unknown> {
  /** The store's own client, inside the transaction. */
  readonly db: Db;
  /** Which run this is, from 1. */
  readonly attempt: number;
  /** The explicit form of a send that joins this transaction. */
  send<T>(topic: Topic<unknown, T>, body: NoInfer<T>, options?: Omit<SendOptions, 'transaction'>): Promise<SendResult>;
  /** Runs once, after the commit. A failure goes to the `error` event. */
  whileCommit(hook: () => unknown): void;
  /** Runs once, after the final outcome, if this transaction or savepoint was rolled back and not redone. */
  whileRollback(hook: () => unknown): void;
}

import type { Isolation, StoreUse } from '../../core/ports/index.ts';
import type { Sql } from './statement.ts';

/** By column name. A number may come as a number, a bigint or a string, and text as a string or bytes. */
export type Row = Readonly<Record<string, unknown>>;

export interface Result {
  readonly rows: readonly Row[];
  /** How many rows the statement wrote. */
  readonly count: number;
}

/** Whether statements only read, write each on its own, or write all or nothing. `'atomic'` serves for all three. */
export type Mode = 'read' | 'write' | 'atomic';

/**
 * One client library. It knows no table, and passes the database's errors on unchanged. Callback transactions and
 * single statements with parameters are enough to write one; a client that can send several at once may.
 */
export interface Binding<Db, Handle> {
  /** Runs the store's own statements in order, at read committed, outside any transaction of the user. */
  batch(statements: readonly Sql[], mode: Mode): Promise<Result[]>;
  /**
   * Begins, runs `opening`, then `work`, then the statements that `work` returns, and commits; or else rolls back. If
   * `work` rejects and the connection proves broken, it rejects with `STORE_UNAVAILABLE`.
   */
  transaction(
    isolation: Isolation | undefined,
    opening: readonly Sql[],
    work: (session: Session<Db>) => Promise<readonly Sql[]>,
  ): Promise<void>;
  /** Throws `INVALID_OPTION` if the handle is not one of this client's. */
  adopt(handle: Handle): Session<Db>;
  listen?(channel: string, onPayload: (payload: string) => void, onLost: () => void): Promise<AsyncDisposable>;
  /** Held for as long as the store is open. */
  attach?(use: StoreUse): Disposable;
}

/** One connection, in a transaction. */
export interface Session<Db> {
  readonly db: Db;
  /** Runs them in order, and stops at the first that fails. */
  send(statements: readonly Sql[]): Promise<Result[]>;
  /** Whether a statement sent now would be part of a transaction. */
  inTransaction(): Promise<boolean>;
  /** Closes the connection under a transaction that the binding began, which then rejects with the error of `work`. */
  sever?: () => void;
}

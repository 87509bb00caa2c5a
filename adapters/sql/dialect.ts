import type { Sql } from './statement.ts';

/** What a database's error means to the store. */
export type Fault =
  /** The whole transaction may succeed when run again. */
  | 'conflict'
  /** The wait for another transaction's lock was given up. */
  | 'locked'
  /** The transaction that the statement was meant for is over, or can only roll back. */
  | 'ended'
  /** A constraint failed. At COMMIT it is a deferred one of the user's. */
  | 'violation'
  | 'unavailable'
  | 'refused';

/** A table's full name. */
export type Tables = (name: string) => Sql;

/** All that differs between databases. Times are milliseconds since the epoch, by the database's clock. */
export interface Dialect {
  readonly name: string;
  /** `undefined` for an error that is not the database's. */
  faultOf(error: object): Fault | undefined;

  /** What `create` makes, without the prefix. */
  readonly objects: readonly string[];
  /** When several processes run these at once, the losers may fail but do no harm. */
  create(prefix: string): string[];
  /** Selects the `name` and quoted `namespace` of those that exist, and `packet` if a statement's size is bounded. */
  locate(names: readonly string[]): Sql;

  readonly now: Sql;
  /** Goes before the store's own statements, in their transaction. */
  readonly preamble: readonly Sql[];
  readonly mark: {
    readonly set: Sql;
    /** Fails as `'ended'` unless it runs in the transaction in which `set` did. */
    readonly check: Sql;
    /** `now`, in a form that fails as `check` does. An insert that uses it saves that statement. */
    readonly checkedNow?: Sql;
  };
  /** A quicker way to write a single outbox row, given all its columns but the time. It checks the mark. */
  insertOne?(tables: Tables, values: Sql): Sql;

  /** An insert that passes over rows whose key exists, waiting for any open transaction that wrote one. */
  insertNew(into: Sql): Sql;
  /** The end of an insert that sets these columns where the key exists. */
  orUpdate(key: Sql, assignments: Sql): Sql;
  /** Whether an insert can return the rows that it made. */
  readonly returning: boolean;
  /** Follows a table's name in a statement that must touch no rows but those it names by key. */
  readonly byKey: Sql;
  /** Follows the outbox's name in a statement that reads it in order. */
  readonly inOrder: Sql;
  /** The start of a delete by key. */
  deleteFrom(table: Sql): Sql;

  /** How rows get into a transaction that the user began. */
  readonly join: {
    readonly table: string;
    /** Whether `enter` leaves its token in the table `joins`, from which it must be cleared after the commit. */
    readonly leavesToken: boolean;
    /** Its `stamp`, if it selects one, or else the token, stands for the transaction. */
    enter(tables: Tables, token: string): Sql;
    /** A condition that is false once that transaction has rolled back. */
    holds(tables: Tables, stamp: string): Sql;
  };
  /** Where only locks can keep commit order. Those of `run` need not exclude each other. */
  lockKeys?(tables: Tables, keyHashes: readonly number[], exclusive: boolean): Sql[];
  /** The last selects the half row. One fails as `'locked'` or `'conflict'` while the row's transaction is open. */
  probe(tables: Tables, token: string): Sql[];
  notify?(channel: string, payload: string): Sql;
}

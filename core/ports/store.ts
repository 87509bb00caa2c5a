import type { HalfRow, HalfRows, Outbox, OutboxRow } from './outbox.ts';

/**
 * A database, as the core needs it. `Db` is the user's own client type inside a transaction, and `Handle` what
 * `mq.within` takes. A store only moves rows: it neither redoes, relays nor decides who owns what.
 *
 * Of every call on these ports:
 * - If the database cannot be reached, or the connection breaks, it rejects with `STORE_UNAVAILABLE`; if the database
 *   refuses one of the store's own statements, with `STORE_REFUSED`. Conflicts and the user's errors pass unchanged.
 * - It works behind a pooler in transaction mode, and with a pool of one connection.
 * - Times are the database's, so that the clocks of the processes do not matter.
 */
export interface Store<Db = unknown, Handle = Db> {
  /** Checks the tables' version, and creates them if it may. Safe when many processes race. Once per client. */
  open(use?: StoreUse): Promise<OpenStore<Db, Handle>>;
}

export interface StoreUse {
  /** The client runs a relay, whose calls must not have to queue behind any number of transactions. */
  readonly relays?: boolean;
}

/** Disposing lets go of what the store took. The user's pool stays open. */
export interface OpenStore<Db = unknown, Handle = Db> extends AsyncDisposable {
  /** The same for every process that uses these tables, and for no other tables. */
  readonly id: string;
  readonly transactor: Transactor<Db, Handle>;
  readonly outbox: Outbox;
  readonly halves: HalfRows;
  /** Forgets up to `limit` inbox ids whose retention has passed, and returns how many. */
  pruneInbox(limit: number): Promise<number>;
}

export type Isolation = 'read committed' | 'repeatable read' | 'serializable';

export interface Transactor<Db, Handle> {
  /**
   * Begins, runs `work` once, writes the rows that it returns and commits, or else rolls back. It resolves only if all
   * that `work` did is committed: a transaction that the database or the user's own SQL has already ended, or that
   * COMMIT rolls back, is `TRANSACTION_ROLLED_BACK`, and writes no row. If COMMIT's answer is lost, the rejection has
   * `stored: 'maybe'`. If `work` rejects because the connection broke, the rejection is `STORE_UNAVAILABLE`.
   */
  run(work: (unit: StoreUnit<Db>) => Promise<readonly OutboxRow[]>, isolation: Isolation | undefined): Promise<void>;
  /** Joins a transaction that the user began and will end. Rejects with `INVALID_OPTION` if the handle is in none. */
  join(handle: Handle): Promise<JoinedUnit<Db>>;
  /** Whether running the whole transaction again may mend this error, or one in its chain of causes. */
  isConflict(error: unknown): boolean;
}

export interface Unit<Db> {
  readonly db: Db;
  /** Undoes what `work` did if it rejects, and then rejects with the same error. May nest. */
  savepoint<R>(work: () => Promise<R>): Promise<R>;
  /**
   * Rolls back by closing the connection, for when the user's code may go on using `db`: all that it does then fails,
   * rather than commit by itself or join another transaction. Absent where a connection cannot be given up.
   */
  readonly sever?: (() => void) | undefined;
}

export interface StoreUnit<Db> extends Unit<Db> {
  /**
   * Enters distinct ids in the inbox, and returns those that were not there. If another open transaction has entered
   * one, it waits for that outcome or conflicts. Ids are compared byte for byte.
   */
  claim(claim: InboxClaim): Promise<string[]>;
  /** From when this resolves until the transaction ends, `HalfRows.probe` finds these `'open'`. */
  writeHalves(rows: readonly HalfRow[]): Promise<void>;
}

export interface JoinedUnit<Db> extends Unit<Db> {
  /**
   * Writes at once, and where the database can, has the owner's commit notify the relays. Rejects with
   * `TRANSACTION_ENDED`, writing nothing, if the handle has left its transaction. One call is under way at a time.
   */
  write(rows: readonly OutboxRow[]): Promise<void>;
}

export interface InboxClaim {
  readonly topic: string;
  readonly group: string;
  /** Each is 1 to 255 bytes of UTF-8, without control characters. */
  readonly ids: readonly string[];
  /** Milliseconds for which they are kept. */
  readonly retention: number;
}

import type { Binding, Result, Row, Session } from '../binding.ts';
import { NoTransaction } from '../errors.ts';
import { expectMethods } from '../options.ts';
import { type Sql, sql, type Value } from '../statement.ts';
import { Turns } from './turns.ts';

/** A database of `node:sqlite`, by shape. */
export interface SqliteDatabase {
  readonly isOpen: boolean;
  readonly isTransaction: boolean;
  exec(sql: string): void;
  prepare(sql: string): {
    setReturnArrays(enabled: boolean): void;
    columns(): unknown[];
    all(...values: Value[]): Row[];
    run(...values: Value[]): { changes: number | bigint };
  };
}

/** Stores that share a connection share its turns. */
const turnsByDatabase = new WeakMap<SqliteDatabase, Turns>();
const turnsOf = (database: SqliteDatabase) => turnsByDatabase.getOrInsertComputed(database, () => new Turns(database));

function execute(database: SqliteDatabase, statement: Sql): Result {
  const values: Value[] = [];
  const text = statement.render((value) => {
    // node:sqlite binds an empty array as NULL if it has no memory behind it.
    if (typeof value !== 'string' && value.length === 0) return "X''";
    values.push(value);
    return '?';
  });
  const prepared = database.prepare(text);
  prepared.setReturnArrays(false);
  if (prepared.columns().length > 0) return { rows: prepared.all(...values), count: 0 };
  return { rows: [], count: Number(prepared.run(...values).changes) };
}

function sessionOf<Db extends SqliteDatabase>(db: Db): Session<Db> {
  const turns = turnsOf(db);
  const turn = turns.isAnothers ? undefined : turns.count;
  // Once a later turn has begun, the connection's transaction is somebody else's.
  const isOpen = () => db.isTransaction && turns.count === turn;
  return {
    db,
    inTransaction: async () => isOpen(),
    async send(statements) {
      if (!isOpen()) throw new NoTransaction();
      return statements.map((statement) => execute(db, statement));
    },
  };
}

export function sqliteBinding<Db extends SqliteDatabase>(db: Db, timeout: number): Binding<Db, Db> {
  const methods = ['prepare', 'exec', 'createSession'];
  expectMethods(db, methods, 'sqlite() takes a database of node:sqlite: sqlite(new DatabaseSync(path)).');
  const turns = turnsOf(db);
  // Taking the write lock first means that a busy database is found before any work is done.
  const begin = (writes: boolean) => db.exec(writes ? 'BEGIN IMMEDIATE' : 'BEGIN');
  const rollingBack = () => ({ [Symbol.dispose]: () => db.isOpen && db.isTransaction && db.exec('ROLLBACK') });
  const commit = (statements: readonly Sql[]) => [...statements, sql`COMMIT`].map((each) => execute(db, each));

  return {
    // Synchronous from BEGIN to COMMIT, so that the user's own code never finds the connection in this transaction.
    batch: (statements, mode) =>
      turns.take('own', timeout, () => {
        begin(mode !== 'read');
        using _ = rollingBack();
        return commit(statements).slice(0, -1);
      }),

    transaction: (_isolation, opening, work) =>
      turns.take('transaction', timeout, async () => {
        begin(true);
        using _ = rollingBack();
        for (const statement of opening) execute(db, statement);
        commit(await work(sessionOf(db)));
      }),

    adopt(handle) {
      expectMethods(handle, methods, 'mq.within() takes the node:sqlite database that ran BEGIN.');
      return sessionOf(handle);
    },
  };
}

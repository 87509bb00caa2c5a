import { randomUUIDv7 } from 'node:crypto';
import type { HalfRow, InboxClaim, JoinedUnit, OutboxRow, StoreUnit, Unit } from '../../core/ports/index.ts';
import type { RedomqError } from '../../core/ports/index.ts';
import type { Result, Session } from './binding.ts';
import type { Database } from './database.ts';
import { leftTransaction, NoTransaction, noTransaction, rolledBack, translate } from './errors.ts';
import { claim } from './inbox.ts';
import { insertHalves, insertJoined, insertRows, lockKeys, split } from './rows.ts';
import { type Sql, sql, textOf } from './statement.ts';

let savepoints = 0;

abstract class SqlUnit<Db> implements Unit<Db> {
  readonly db: Db;
  readonly sever: (() => void) | undefined;
  protected readonly database: Database;
  readonly #session: Session<Db>;

  constructor(database: Database, session: Session<Db>) {
    this.db = session.db;
    this.sever = session.sever;
    this.database = database;
    this.#session = session;
  }

  /** The error for a transaction that is over. */
  protected abstract ended(cause: unknown): RedomqError;

  async savepoint<R>(work: () => Promise<R>): Promise<R> {
    const savepoint = sql`SAVEPOINT redomq_${++savepoints}`;
    await this.send([savepoint]);
    try {
      const result = await work();
      await this.send([sql`RELEASE ${savepoint}`]);
      return result;
    } catch (error) {
      // This fails only if the whole transaction is gone, which its next write or its end will find.
      await this.send([sql`ROLLBACK TO ${savepoint}`, sql`RELEASE ${savepoint}`]).catch(() => {});
      throw error;
    }
  }

  /** `checked` first makes sure that the statements would not commit by themselves. */
  protected async send(statements: readonly Sql[], checked = false): Promise<Result[]> {
    try {
      if (checked && !(await this.#session.inTransaction())) throw new NoTransaction();
      return await this.#session.send(statements);
    } catch (error) {
      throw translate(this.database.dialect, error, (cause) => this.ended(cause));
    }
  }
}

/** A transaction that the store began. */
export class Running<Db> extends SqlUnit<Db> implements StoreUnit<Db> {
  readonly #openTokens: Set<string>;
  readonly #tokens: string[] = [];

  constructor(database: Database, session: Session<Db>, openTokens: Set<string>) {
    super(database, session);
    this.#openTokens = openTokens;
  }

  protected ended(cause: unknown): RedomqError {
    return rolledBack(cause);
  }

  claim(entries: InboxClaim): Promise<string[]> {
    return claim(this.database, (statements) => this.send(statements), entries);
  }

  async writeHalves(rows: readonly HalfRow[]): Promise<void> {
    for (const group of split(this.database, rows)) await this.send([insertHalves(this.database, group)], true);
    for (const { token } of rows) {
      this.#tokens.push(token);
      this.#openTokens.add(token);
    }
  }

  /** Writes all rows but those that can travel with COMMIT, and returns the statements for these. */
  async finish(rows: readonly OutboxRow[]): Promise<Sql[]> {
    const { database } = this;
    const { check, checkedNow } = database.dialect.mark;
    let statements = [...(checkedNow && rows.length > 0 ? [] : [check]), ...lockKeys(database, rows, false)];
    const groups = split(database, rows);
    for (const group of groups) {
      statements.push(insertRows(database, group));
      if (group === groups.at(-1)) break;
      await this.send(statements);
      statements = [];
    }
    return statements;
  }

  forgetTokens(): void {
    for (const token of this.#tokens) this.#openTokens.delete(token);
  }
}

/** A transaction that the user began. */
export class Joined<Db> extends SqlUnit<Db> implements JoinedUnit<Db> {
  #stamp: string | undefined;

  static async enter<Db>(database: Database, session: Session<Db>): Promise<Joined<Db>> {
    const unit = new Joined(database, session);
    const token = randomUUIDv7();
    const [entered] = await unit.send([database.dialect.join.enter(database.tables, token)], true);
    unit.#stamp = textOf(entered!.rows[0]?.stamp ?? token);
    return unit;
  }

  protected ended(cause: unknown): RedomqError {
    return this.#stamp === undefined ? noTransaction(cause) : leftTransaction(cause);
  }

  async write(rows: readonly OutboxRow[]): Promise<void> {
    const { database } = this;
    for (const [index, group] of split(database, rows).entries()) {
      const locks = index === 0 ? lockKeys(database, rows, true) : [];
      // A token outlives a commit, so it cannot tell of one.
      const checked = database.dialect.join.leavesToken;
      const results = await this.send([...locks, insertJoined(database, group, this.#stamp!)], checked);
      if (results.at(-1)!.count === 0) throw leftTransaction();
    }
  }
}

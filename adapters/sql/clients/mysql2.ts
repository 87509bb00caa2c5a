import type { Isolation } from '../../../core/ports/index.ts';
import type { Binding, Mode, Result, Row, Session } from '../binding.ts';
import { expectMethods } from '../options.ts';
import { bufferOf, raw, type Sql, sql, type Value } from '../statement.ts';
import type * as mysql2 from './mysql2-types.ts';
import { bounded, type Loan, noAnswer, pooled } from './pooled.ts';
import { seatsOf } from './seats.ts';

const IN_TRANSACTION = 1;
const AUTOCOMMIT = 2;

/** In place of the user's options. A function, because `true` would leave the pool's `typeCast` in force. */
const plainRows = {
  rowsAsArray: false,
  nestTables: false,
  namedPlaceholders: false,
  typeCast: (field: { buffer(): Buffer | null; type: string; string(encoding: string): string | null }) =>
    /BLOB|STRING/.test(field.type) ? field.buffer() : field.string('latin1'),
};

const COMMIT = sql`COMMIT AND NO CHAIN NO RELEASE`;
const ROLLBACK = sql`ROLLBACK AND NO CHAIN NO RELEASE`;
const ignore = () => {};

/** Hex depends on no character set, SQL mode or `queryFormat`. */
function literal(value: Value): string {
  return `X'${(typeof value === 'string' ? Buffer.from(value) : bufferOf(value)).toString('hex')}'`;
}

class MysqlSession<Connection extends mysql2.MysqlConnection> implements Session<Connection> {
  readonly db: Connection;
  protected readonly inner: mysql2.ConnectionInternals['connection'];
  /** The flags of the last answer that was not rows. */
  protected status = 0;
  readonly #timeout: number;

  constructor(connection: Connection, timeout: number) {
    this.db = connection;
    this.inner = (connection as unknown as mysql2.ConnectionInternals).connection;
    this.#timeout = timeout;
  }

  async send(statements: readonly Sql[]): Promise<Result[]> {
    const results: Result[] = [];
    for (const statement of statements) {
      const query = this.db.query({ sql: statement.render(literal), ...plainRows });
      const answer = await bounded(query, this.#timeout, this.#cut).catch(withoutStatement);
      const [outcome] = answer as [Row[] | { affectedRows: number; serverStatus: number }];
      if (Array.isArray(outcome)) {
        results.push({ rows: outcome, count: 0 });
      } else {
        this.status = outcome.serverStatus;
        results.push({ rows: [], count: outcome.affectedRows });
      }
    }
    return results;
  }

  async inTransaction(): Promise<boolean> {
    await this.send([sql`DO 0`]);
    return (this.status & IN_TRANSACTION) !== 0;
  }

  // A statement that was given up must not take effect in a transaction that goes on.
  readonly #cut = (): Error => {
    this.inner.on('error', ignore);
    // mysql2's own destroy() only half-closes the socket, and leaves the queued queries unanswered.
    this.inner.stream.destroy(noAnswer(this.#timeout));
    return noAnswer(this.#timeout);
  };
}

/** mysql2 attaches the statement to its error, and so the bodies of messages. */
function withoutStatement(error: { sql?: string }): never {
  delete error.sql;
  throw error;
}

class MysqlLoan<Connection extends mysql2.MysqlPoolConnection>
  extends MysqlSession<Connection>
  implements Loan<Connection>
{
  #restoreAutocommit = false;
  #spoiled = false;

  constructor(connection: Connection, timeout: number) {
    super(connection, timeout);
    // The pool hears only a connection's first error.
    this.inner.on('error', ignore);
  }

  async batch(statements: readonly Sql[], mode: Mode): Promise<Result[]> {
    const readCommitted = sql`SET TRANSACTION ISOLATION LEVEL READ COMMITTED`;
    if (mode === 'atomic') {
      return (await this.send([readCommitted, sql`START TRANSACTION`, ...statements, COMMIT])).slice(2, -1);
    }
    const results: Result[] = [];
    for (const statement of statements) {
      await this.send([readCommitted]);
      const [result] = await this.send(this.status & AUTOCOMMIT ? [statement] : [statement, COMMIT]);
      results.push(result!);
    }
    return results;
  }

  async begin(isolation: Isolation | undefined, opening: readonly Sql[]): Promise<void> {
    if (isolation) await this.send([raw(`SET TRANSACTION ISOLATION LEVEL ${isolation}`)]);
    await this.send([sql`START TRANSACTION`]);
    // A deadlock ends the transaction. If the user catches it, each later statement would commit by itself.
    this.#restoreAutocommit = (this.status & AUTOCOMMIT) !== 0;
    await this.send(this.#restoreAutocommit ? [sql`SET autocommit = 0`, ...opening] : opening);
  }

  async commit(closing: readonly Sql[]): Promise<void> {
    await this.send([...closing, COMMIT]);
    // The transaction has committed, whatever becomes of the connection now.
    await this.#restore().catch(() => (this.#spoiled = true));
  }

  async rollback(): Promise<void> {
    await this.send([ROLLBACK]);
    await this.#restore();
  }

  async #restore(): Promise<void> {
    if (this.#restoreAutocommit) await this.send([sql`SET autocommit = 1`]);
  }

  release(broken: boolean): void {
    if (broken || this.#spoiled) return this.db.destroy();
    this.inner.off('error', ignore);
    this.db.release();
  }
}

export type MysqlHandle = mysql2.MysqlConnection | mysql2.WithCallbacks<mysql2.MysqlConnection>;

function promised<T>(either: T | mysql2.WithCallbacks<T>): T {
  return typeof Object(either).promise === 'function' ? (either as mysql2.WithCallbacks<T>).promise() : (either as T);
}

export function mysqlBinding<Connection extends mysql2.MysqlPoolConnection>(
  given: mysql2.MysqlPool<Connection> | mysql2.WithCallbacks<mysql2.MysqlPool<Connection>>,
  timeout: number,
): Binding<Connection, MysqlHandle> {
  const pool = promised(given);
  expectMethods(pool, ['getConnection'], 'mysql() takes a pool of the mysql2 package: mysql(createPool(...)).');
  const inner = (pool as mysql2.PoolInternals).pool;
  const seats = seatsOf(inner ?? pool, inner?.config.connectionLimit);
  return {
    ...pooled('MySQL', async () => new MysqlLoan(await pool.getConnection(), timeout), timeout, seats),
    adopt(handle) {
      const connection = promised(handle);
      const advice = 'mq.within() takes the mysql2 connection that began the transaction, not a pool.';
      expectMethods(connection, ['query', 'beginTransaction'], advice);
      return new MysqlSession(connection as Connection, timeout);
    },
  };
}

// The SQL store asks no more of a client than ORMs give: callback transactions, and single statements with parameters.
import type pg from 'pg';
import type { Binding, Session } from '../../adapters/sql/binding.ts';
import { postgresDialect } from '../../adapters/sql/dialects/postgres.ts';
import { settingsOf } from '../../adapters/sql/options.ts';
import { type Value } from '../../adapters/sql/statement.ts';
import { sqlStore } from '../../adapters/sql/store.ts';
import { RedomqError } from '../../core/ports/index.ts';
import { withServer } from '../conformance/servers.ts';
import { portCases, testStore } from './suite.ts';

function sessionOf(db: pg.PoolClient): Session<pg.PoolClient> {
  return {
    db,
    inTransaction: async () => db.getTransactionStatus() === 'T',
    async send(statements) {
      const results = [];
      for (const statement of statements) {
        const values: Value[] = [];
        const text = statement.render((value) => `$${values.push(value)}${typeof value === 'string' ? '' : '::bytea'}`);
        const { rows, rowCount } = await db.query(text, values);
        results.push({ rows, count: rowCount ?? 0 });
      }
      return results;
    },
  };
}

function bindingOf(pool: pg.Pool): Binding<pg.PoolClient, pg.PoolClient> {
  async function transaction<R>(isolation: string | undefined, work: (session: Session<pg.PoolClient>) => Promise<R>) {
    const db = await pool.connect();
    try {
      await db.query(isolation ? `BEGIN ISOLATION LEVEL ${isolation}` : 'BEGIN');
      const result = await work(sessionOf(db));
      await db.query('COMMIT');
      return result;
    } catch (error) {
      await db.query('ROLLBACK');
      throw error;
    } finally {
      db.release();
    }
  }
  return {
    batch: (statements) => transaction('read committed', (session) => session.send(statements)),
    transaction: (isolation, opening, work) =>
      transaction(isolation, async (session) => {
        await session.send(opening);
        await session.send(await work(session));
      }),
    adopt(handle) {
      if (typeof handle?.release === 'function') return sessionOf(handle);
      throw new RedomqError('INVALID_OPTION', 'Not a client.');
    },
  };
}

await withServer('postgres', ({ url }) => {
  testStore(
    {
      kind: 'postgres',
      url,
      store: (pool, options) => sqlStore(postgresDialect, bindingOf(pool.native), settingsOf('test', options)),
    },
    portCases,
  );
});

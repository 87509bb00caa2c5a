import { DatabaseSync } from 'node:sqlite';
import { createPool } from 'mysql2/promise';
import pg from 'pg';
import * as mysql from '../../../adapters/sql/mysql.ts';
import type { SqlStoreOptions } from '../../../adapters/sql/options.ts';
import * as postgres from '../../../adapters/sql/postgres.ts';
import * as sqlite from '../../../adapters/sql/sqlite.ts';
import type { Store } from '../../../core/ports/index.ts';

export type Kind = 'postgres' | 'mysql' | 'sqlite';

/** A user's own pool, or on SQLite one connection. */
export interface Pool extends AsyncDisposable {
  /** The client library's object. */
  readonly native: any;
  store(options?: SqlStoreOptions): Store<any, any>;
  /** A connection to use as `mq.within`'s handle. */
  borrow(): Promise<{ db: any } & Disposable>;
}

/** Runs a statement on any of the three libraries' connections or pools. */
export async function query(db: any, text: string): Promise<any[]> {
  if (db instanceof DatabaseSync) return db.prepare(text).all();
  const answer = await db.query(text);
  return Array.isArray(answer) ? answer[0] : answer.rows;
}

export const schemaSql = { postgres: postgres.schemaSql, mysql: mysql.schemaSql, sqlite: sqlite.schemaSql };

export const pools: Record<Kind, (url: string, size: number, options?: object) => Pool> = {
  postgres(url, size, options) {
    const native = new pg.Pool({ connectionString: url, max: size, ...options });
    return {
      native,
      store: (settings) => postgres.postgres(native, settings),
      async borrow() {
        const db = await native.connect();
        return { db, [Symbol.dispose]: () => db.release(true) };
      },
      async [Symbol.asyncDispose]() {
        // The store listened for as long as it was open.
        native.on('error', () => {});
        await native.end();
      },
    };
  },
  mysql(uri, size, options) {
    const native = createPool({ uri, connectionLimit: size, ...options });
    return {
      native,
      store: (settings) => mysql.mysql(native, settings),
      async borrow() {
        const db = await native.getConnection();
        return { db, [Symbol.dispose]: () => db.destroy() };
      },
      [Symbol.asyncDispose]: () => native.end().catch(() => {}),
    };
  },
  sqlite(path, _size, options) {
    const native = new DatabaseSync(path, { ...options });
    return {
      native,
      store: (settings) => sqlite.sqlite(native, settings),
      borrow: async () => ({ db: native, [Symbol.dispose]: () => native.isTransaction && native.exec('ROLLBACK') }),
      [Symbol.asyncDispose]: async () => native.close(),
    };
  },
};

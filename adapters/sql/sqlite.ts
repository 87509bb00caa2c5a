// `redomq/sqlite`
import type { Store } from '../../core/ports/index.ts';
import { sqliteBinding, type SqliteDatabase } from './clients/node-sqlite.ts';
import { sqliteDialect } from './dialects/sqlite.ts';
import { settingsOf, type SqlStoreOptions } from './options.ts';
import { schemaText } from './schema.ts';
import { sqlStore } from './store.ts';

export type { SqliteDatabase, SqlStoreOptions };

/** A store on a database of `node:sqlite`, which is also `tx.db`. */
export function sqlite<Db extends SqliteDatabase>(database: Db, options?: SqlStoreOptions): Store<Db> {
  const settings = settingsOf('sqlite', options);
  return sqlStore(sqliteDialect, sqliteBinding(database, settings.timeout), settings);
}

/** The SQL that creates the store's tables, for your own migrations. */
export function schemaSql(options?: SqlStoreOptions): string {
  return schemaText(sqliteDialect, settingsOf('schemaSql', options));
}

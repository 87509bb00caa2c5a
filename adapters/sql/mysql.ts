// `redomq/mysql`
import type { Store } from '../../core/ports/index.ts';
import type { MysqlConnection, MysqlPool, MysqlPoolConnection, WithCallbacks } from './clients/mysql2-types.ts';
import { mysqlBinding, type MysqlHandle } from './clients/mysql2.ts';
import { mysqlDialect } from './dialects/mysql.ts';
import { settingsOf, type SqlStoreOptions } from './options.ts';
import { schemaText } from './schema.ts';
import { sqlStore } from './store.ts';

export type { MysqlConnection, MysqlHandle, MysqlPool, MysqlPoolConnection, SqlStoreOptions, WithCallbacks };

/** A store on a `mysql2` pool, with promises or callbacks. `tx.db` is a connection with promises in both cases. */
export function mysql<Connection extends MysqlPoolConnection>(
  pool: MysqlPool<Connection> | WithCallbacks<MysqlPool<Connection>>,
  options?: SqlStoreOptions,
): Store<Connection, MysqlHandle> {
  const settings = settingsOf('mysql', options);
  return sqlStore(mysqlDialect, mysqlBinding(pool, settings.timeout), settings);
}

/** The SQL that creates the store's tables, for your own migrations. */
export function schemaSql(options?: SqlStoreOptions): string {
  return schemaText(mysqlDialect, settingsOf('schemaSql', options));
}

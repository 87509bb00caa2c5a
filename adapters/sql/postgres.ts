// `redomq/postgres`
import type { Store } from '../../core/ports/index.ts';
import type { PgClient, PgPool, PgPoolClient } from './clients/pg-types.ts';
import { pgBinding } from './clients/pg.ts';
import { postgresDialect } from './dialects/postgres.ts';
import { settingsOf, type SqlStoreOptions } from './options.ts';
import { schemaText } from './schema.ts';
import { sqlStore } from './store.ts';

export type { PgClient, PgPool, PgPoolClient, SqlStoreOptions };

/** A store on a `pg` pool. `tx.db` is one of the pool's clients. */
export function postgres<Client extends PgPoolClient>(
  pool: PgPool<Client>,
  options?: SqlStoreOptions,
): Store<Client, PgClient> {
  const settings = settingsOf('postgres', options);
  return sqlStore(postgresDialect, pgBinding(pool, settings.timeout), settings);
}

/** The SQL that creates the store's tables, for your own migrations. */
export function schemaSql(options?: SqlStoreOptions): string {
  return schemaText(postgresDialect, settingsOf('schemaSql', options));
}

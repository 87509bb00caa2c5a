// Compiled by types.test.ts and never run: `tx.db` is the user's own client type.
import type { DatabaseSync } from 'node:sqlite';
import type { Cluster, Redis } from 'ioredis';
import type * as callbacks from 'mysql2';
import type * as promises from 'mysql2/promise';
import type pg from 'pg';
import { redis } from '../../adapters/redis/index.ts';
import { mysql } from '../../adapters/sql/mysql.ts';
import { postgres } from '../../adapters/sql/postgres.ts';
import { sqlite } from '../../adapters/sql/sqlite.ts';
import type { Client, ConnectOptions } from '../../core/api/index.ts';

declare function connect<Db, Handle>(options: ConnectOptions<Db, Handle>): Promise<Client<Db, Handle>>;

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;
declare function is<Expected>(): <Actual>(
  value: Actual,
  ...same: Same<Actual, Expected> extends true ? [] : [never]
) => void;

export async function onPostgres(pool: pg.Pool, client: pg.Client) {
  const mq = await connect({ store: postgres(pool) });
  await mq.transaction((tx) => is<pg.PoolClient>()(tx.db));
  for (const handle of [client, await pool.connect()]) await mq.within(handle, () => {});
  // @ts-expect-error A pool is in no transaction.
  await mq.within(pool, () => {});
}

export async function onMysql(pool: promises.Pool, callbackPool: callbacks.Pool, connection: callbacks.Connection) {
  const mq = await connect({ store: mysql(pool) });
  await mq.transaction((tx) => is<promises.PoolConnection>()(tx.db));
  for (const handle of [connection, await pool.getConnection()]) await mq.within(handle, () => {});
  const other = await connect({ store: mysql(callbackPool) });
  await other.transaction((tx) => is<promises.PoolConnection>()(tx.db));
}

export async function onSqlite(database: DatabaseSync) {
  const mq = await connect({ store: sqlite(database) });
  await mq.within(database, (tx) => is<DatabaseSync>()(tx.db));
}

export const onRedis = (client: Redis | Cluster) => redis(client);

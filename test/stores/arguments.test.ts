import { DatabaseSync } from 'node:sqlite';
import { expect, test } from '@jest/globals';
import { Redis } from 'ioredis';
import pg from 'pg';
import { redis } from '../../adapters/redis/index.ts';
import { mysql } from '../../adapters/sql/mysql.ts';
import { postgres, schemaSql } from '../../adapters/sql/postgres.ts';
import { sqlite } from '../../adapters/sql/sqlite.ts';
import { failure } from '../../conformance/tools/expect.ts';

test('what is not the expected client is refused, with the call that would work', async () => {
  const calls = { 'new Pool': postgres, createPool: mysql, 'new DatabaseSync': sqlite, 'new Redis': redis };
  for (const [advice, call] of Object.entries(calls)) {
    for (const wrong of [undefined, 'a URL', {}, new pg.Client()]) {
      expect((await failure(() => (call as any)(wrong), 'INVALID_OPTION')).message).toContain(advice);
    }
  }
});

test('an unknown or bad option is refused by name', async () => {
  using database = new DatabaseSync(':memory:');
  const bad = [{ migrations: false }, { migrate: 'no' }, { prefix: 'a-b' }, { prefix: '' }, { timeout: 0 }];
  for (const options of bad as any[]) {
    for (const call of [() => sqlite(database, options), () => schemaSql(options)]) {
      expect((await failure(call, 'INVALID_OPTION')).message).toContain(Object.keys(options)[0]);
    }
  }
  const unconnected = new Redis({ lazyConnect: true });
  expect((await failure(() => redis(unconnected, { ttl: 1 } as any), 'INVALID_OPTION')).message).toContain('ttl');
});

import { inspect } from 'node:util';
import { expect } from '@jest/globals';
import { failure } from '../../../conformance/tools/expect.ts';
import { query } from '../tools/databases.ts';
import { proxyTo } from '../tools/proxy.ts';
import { commit, heads, held, row } from '../tools/rows.ts';
import { type Case, onlyOn, type Setup, until } from '../tools/site.ts';

const onOwnClient = ({ kind, store }: Setup) => kind !== 'sqlite' && !store;
const onSqlite = onlyOn('sqlite');
const nothing = async () => {};

export const outageCases: Case[] = [
  {
    name: 'a connection that dies, in a transaction or idle, is an outage and is not used again',
    only: onOwnClient,
    async run(site) {
      const proxy = await site.proxy();
      const pool = site.pool({ url: proxy.url, size: 1 });
      const store = await site.open({}, pool);
      const broken = store.transactor.run(({ db }) => {
        proxy.cutAll();
        return query(db, 'SELECT 1');
      }, undefined);
      expect((await failure(broken, 'STORE_UNAVAILABLE')).stored).toBe('no');

      await using open = await held(store, nothing);
      proxy.cutAll();
      await failure(open.commit([row('lost')]), 'STORE_UNAVAILABLE');
      await commit(store, [row('a')]);

      proxy.cutAll();
      const pooled = () => pool.native.totalCount ?? pool.native.pool._allConnections.length;
      await until('the pool has dropped the connection', () => pooled() === 0);
      expect(await heads(store)).toEqual(['a']);
    },
  },
  {
    name: 'a database that falls silent fails each of its statements in time',
    only: onOwnClient,
    async run(site) {
      await site.open();
      const proxy = await site.proxy();
      const store = await site.open({ timeout: 3_000 }, site.pool({ url: proxy.url, size: 4 }));
      await using open = await held(store, nothing);
      await Promise.all([heads(store), heads(store)]);
      proxy.fallSilent();
      const calls = [open.commit(), heads(store), commit(store, []), store.pruneInbox(1), store.halves.probe('token')];
      const errors = await Promise.all(calls.map((call) => failure(call, 'STORE_UNAVAILABLE')));
      expect([errors[0]!.stored, errors[2]!.stored]).toEqual(['maybe', 'no']);
      proxy.mend();
      await until('it answers again', () => heads(store).catch(() => false));
    },
  },
  {
    name: 'a wrong password or a closed port is named, and the password is not',
    only: onOwnClient,
    async run(site) {
      const wrong = Object.assign(new URL(site.url), { password: 'not-the-secret' }).href;
      const refusal = await failure(site.open({}, site.pool({ url: wrong })));
      // PgBouncer gives one code for all that it refuses.
      expect(refusal.code).toBe(site.setup.pooler ? 'STORE_UNAVAILABLE' : 'STORE_REFUSED');
      expect(refusal.message).toMatch(/authentication failed|Access denied/);
      const closed = await proxyTo(wrong);
      await closed[Symbol.asyncDispose]();
      const outage = await failure(site.open({}, site.pool({ url: closed.url })), 'STORE_UNAVAILABLE');
      expect(outage.message).toContain('ECONNREFUSED');
      expect(inspect([refusal, outage], { depth: 10 })).not.toContain('not-the-secret');
    },
  },
  {
    name: "a busy file is a conflict for run, and the store's own statements wait for it",
    only: onSqlite,
    async run(site) {
      const [store, impatient] = [await site.open(), await site.open({ timeout: 50 })];
      await site.query('BEGIN EXCLUSIVE');
      expect(store.transactor.isConflict(await commit(store, []).catch((error) => error))).toBe(true);
      const waiting = heads(store);
      await failure(heads(impatient), 'STORE_UNAVAILABLE');
      await site.query('COMMIT');
      expect(await waiting).toEqual([]);
    },
  },
  {
    name: 'on the shared connection, nothing runs inside a transaction that the user began',
    only: onSqlite,
    async run(site) {
      const pool = site.pool();
      const [store, impatient] = [await site.open({}, pool), await site.open({ timeout: 50 }, pool)];
      pool.native.exec('BEGIN');
      await (await store.transactor.join(pool.native)).write([row('uncommitted')]);
      expect((await failure(commit(impatient, []), 'STORE_UNAVAILABLE')).message).toContain('mq.within()');
      const waiting = Promise.all([heads(store), commit(store, [row('a')])]);
      await failure(heads(impatient), 'STORE_UNAVAILABLE');
      pool.native.exec('ROLLBACK');
      expect([(await waiting)[0], await heads(store)]).toEqual([[], ['a']]);
    },
  },
  {
    name: "on the shared connection, a transaction inside another fails clearly, and nobody joins a stranger's",
    only: onSqlite,
    async run(site) {
      const pool = site.pool();
      const store = await site.open({ timeout: 1_000 }, pool);
      const nested = store.transactor.run(() => commit(store, [row('inner')]).then(() => []), undefined);
      await failure(nested, 'TRANSACTION_OVERLAP');

      pool.native.exec('BEGIN');
      const stale = await store.transactor.join(pool.native);
      pool.native.exec('COMMIT');
      await using stranger = await held(store, nothing);
      await failure(store.transactor.join(pool.native), 'INVALID_OPTION');
      await failure(stale.write([row('stale')]), 'TRANSACTION_ENDED');
      await stranger.commit([row('a')]);
      expect(await heads(store)).toEqual(['a']);
    },
  },
];

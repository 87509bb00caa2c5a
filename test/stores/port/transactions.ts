import { randomUUID } from 'node:crypto';
import { expect } from '@jest/globals';
import { failure, range } from '../../../conformance/tools/expect.ts';
import { query } from '../tools/databases.ts';
import { commit, heads, held, row, swept } from '../tools/rows.ts';
import { type Case, onlyOn, onServers } from '../tools/site.ts';

const ignore = () => {};

export const transactionCases: Case[] = [
  {
    name: 'run commits the work with its rows, or neither, on a pool of one',
    async run(site) {
      await site.createUserTables();
      const store = await site.open({}, site.pool({ size: 1 }));
      const own = Object.assign(new Error('of another socket'), { code: 'ECONNRESET' });
      const failing = store.transactor.run(({ db }) => site.effect(db, 1).then(() => Promise.reject(own)), undefined);
      await expect(failing).rejects.toBe(own);
      await store.transactor.run(({ db }) => site.effect(db, 2).then(() => [row('a')]), 'serializable');
      expect([await site.committedEffects(), await heads(store)]).toEqual([[2], ['a']]);
    },
  },
  {
    name: 'savepoints nest, and undo only their own work',
    async run(site) {
      await site.createUserTables();
      const store = await site.open();
      await store.transactor.run(async (unit) => {
        const inner = () => site.effect(unit.db, 2).then(() => query(unit.db, 'SELECT nonsense'));
        const outer = await unit.savepoint(async () => {
          await site.effect(unit.db, 1);
          await expect(unit.savepoint(inner)).rejects.toMatchObject({ message: expect.stringContaining('nonsense') });
          await site.effect(unit.db, 3);
          return 'result';
        });
        return [row(outer)];
      }, undefined);
      expect([await site.committedEffects(), await heads(store)]).toEqual([[1, 3], ['result']]);
    },
  },
  {
    name: 'a transaction that its own SQL ended is TRANSACTION_ROLLED_BACK and writes no row',
    async run(site) {
      const store = await site.open({}, site.pool({ size: 1 }));
      for (const statements of [['ROLLBACK'], ['COMMIT'], ['ROLLBACK', 'BEGIN']]) {
        for (const rows of [[], [row('a')], range(900).map((n) => row(n))]) {
          const ended = store.transactor.run(async ({ db }) => {
            for (const text of statements) await query(db, text);
            return rows;
          }, undefined);
          await failure(ended, 'TRANSACTION_ROLLED_BACK');
        }
      }
      const halving = store.transactor.run(async (unit) => {
        await query(unit.db, 'ROLLBACK');
        await unit.writeHalves([{ ...row('half'), token: randomUUID() }]);
        return [];
      }, undefined);
      await failure(halving, 'TRANSACTION_ROLLED_BACK');
      expect([await site.count('outbox'), await site.count('halves')]).toEqual([0, 0]);
    },
  },
  {
    name: 'a deadlock is a conflict; one that is caught commits nothing, before or after it',
    only: onServers,
    async run(site) {
      await site.createUserTables();
      const store = await site.open();
      const lock = (db: unknown, id: number) => query(db, `UPDATE ${site.counters} SET n = n + 1 WHERE id = ${id}`);
      const both = await Promise.all([1, 2].map((id) => held(store, ({ db }) => lock(db, id))));
      const caught: unknown[] = [];
      const outcomes = await Promise.allSettled(
        both.map(async (each, index) => {
          await lock(each.unit.db, 2 - index).catch((error) => caught.push(error));
          await site.effect(each.unit.db, index).catch(ignore);
          await each.commit([row(index)]);
        }),
      );
      const winner = outcomes.findIndex(({ status }) => status === 'fulfilled');
      expect(outcomes[1 - winner]).toMatchObject({ reason: { code: 'TRANSACTION_ROLLED_BACK' } });
      expect([await site.committedEffects(), await heads(store)]).toEqual([[winner], [String(winner)]]);

      const verdicts = [caught[0], new Error('wrapped', { cause: caught[0] }), new Error('other'), null];
      expect(verdicts.map((error) => store.transactor.isConflict(error))).toEqual([true, true, false, false]);
    },
  },
  {
    name: 'the isolation level holds for its transaction, and the connection goes back as it came',
    only: onServers,
    async run(site) {
      await site.createUserTables();
      const pool = site.pool({ size: 1 });
      const store = await site.open({}, pool);
      const seesLaterCommit = async (isolation?: 'read committed' | 'repeatable read') => {
        const counts: number[] = [];
        await store.transactor.run(async ({ db }) => {
          counts.push((await query(db, `SELECT n FROM ${site.effects}`)).length);
          await site.query(`INSERT INTO ${site.effects} VALUES (0)`);
          counts.push((await query(db, `SELECT n FROM ${site.effects}`)).length);
          return [];
        }, isolation);
        return counts[0] !== counts[1];
      };
      expect([await seesLaterCommit('read committed'), await seesLaterCommit('repeatable read')]).toEqual([
        true,
        false,
      ]);
      await heads(store);
      expect(await seesLaterCommit()).toBe(site.kind === 'postgres');
      await site.effect(pool.native, 7);
      expect(await site.committedEffects()).toContain(7);
    },
  },
  {
    name: "a deferred constraint that fails at COMMIT is the user's own error",
    only: ({ kind }) => kind !== 'mysql',
    async run(site) {
      await site.createUserTables();
      const children = `${site.prefix}children`;
      await site.query(
        `CREATE TABLE ${children} (id integer REFERENCES ${site.counters} DEFERRABLE INITIALLY DEFERRED)`,
      );
      const store = await site.open();
      await using orphan = await held(store, ({ db }) => query(db, `INSERT INTO ${children} VALUES (9)`));
      const error = await orphan.commit([row('a')]).catch((thrown) => thrown);
      expect([error.name === 'RedomqError', /foreign key/i.test(error.message)]).toEqual([false, true]);
      expect(await heads(store)).toEqual([]);
    },
  },
  {
    name: "the store's statements make no serializable transactions conflict, even if that level is the default",
    only: onServers,
    async run(site) {
      const pool = site.pool({ size: 12 });
      if (site.kind === 'mysql') pool.native.on('connection', (db: any) => db.query(serializableSession));
      const byDefault = { options: '-c default_transaction_isolation=serializable' };
      const isSettable = site.kind === 'postgres' && !site.setup.pooler;
      const store = await site.open({}, isSettable ? site.pool({ size: 8, options: byDefault }) : pool);
      await commit(store, [row('statistics of a tiny table')]);
      if (site.kind === 'postgres') await site.query(`ANALYZE ${site.prefix}joined, ${site.prefix}inbox`);

      const running = async (keyHash: number) => {
        for (const n of range(15)) {
          await store.transactor.run(async (unit) => {
            await unit.claim({ topic: 't', group: 'g', ids: [`${keyHash} ${n}`], retention: 0 });
            await unit.writeHalves([{ ...row(n), token: randomUUID() }]);
            return [row(n, { keyHash })];
          }, 'serializable');
        }
      };
      const joining = async (keyHash: number) => {
        using handle = await pool.borrow();
        for (const n of range(15)) {
          await query(handle.db, site.kind === 'postgres' ? 'BEGIN ISOLATION LEVEL SERIALIZABLE' : 'BEGIN');
          await (await store.transactor.join(handle.db)).write([row(n, { keyHash }), row(n, { keyHash })]);
          await query(handle.db, 'COMMIT');
        }
      };
      let isBusy = true;
      const writing = Promise.all([...[1, 2, 3].map(running), ...[4, 5, 6].map(joining)]);
      writing
        .catch(ignore)
        .finally(() => (isBusy = false))
        .catch(ignore);
      let removed = 0;
      for (let isLast = false; !isLast;) {
        isLast = !isBusy;
        await Promise.all([store.halves.expire('here', 0, 0), store.pruneInbox(100)]);
        const ids = (await swept(store)).map(({ rowId }) => rowId);
        removed += await store.outbox.remove('here', ids);
      }
      await writing;
      expect(removed).toBe(1 + 6 * 30);
    },
  },
  {
    name: 'a statement too long for max_allowed_packet is refused before it is sent, and many rows are split to fit',
    only: onlyOn('mysql'),
    async run(site) {
      const store = await site.open();
      const [{ packet }] = await site.query('SELECT @@max_allowed_packet AS packet');
      const error = await failure(commit(store, [row('a', { body: Buffer.alloc(packet / 2) })]), 'STORE_REFUSED');
      expect(error.message).toContain('max_allowed_packet');
      const body = Buffer.alloc(1_000_000);
      const rows = range(Math.ceil(packet / 2 / body.length) + 1).map((n) => row(n, { body }));
      await commit(store, rows);
      expect(await site.count('outbox')).toBe(rows.length);
    },
  },
];

const serializableSession = 'SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE';

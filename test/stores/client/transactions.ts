import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from '@jest/globals';
import { failure, range } from '../../../conformance/tools/expect.ts';
import { Conflict } from '../../../index.ts';
import { listen } from '../tools/broker.ts';
import { query } from '../tools/databases.ts';
import { type Case, onServers, type Site, until } from '../tools/site.ts';

const key = { key: 'k' };
const ignore = () => {};

async function service(site: Site, pool = site.pool()) {
  await site.createUserTables();
  const mq = await site.connect({ store: site.store({}, pool) });
  const producer = mq.producer(site.topic);
  const both = async (db: unknown, n: number) => {
    await site.effect(db, n);
    await producer.send(n, key);
  };
  return { mq, pool, producer, both, inbound: await listen(site, mq) };
}

export const clientTransactionCases: Case[] = [
  {
    name: 'a message exists if and only if its row does, through redos, rollbacks and savepoints',
    onEveryBroker: true,
    async run(site) {
      const { mq, both, inbound } = await service(site, site.pool({ size: 1 }));
      const hooks: string[] = [];
      const undone = (n: number) =>
        mq.transaction(async (tx) => {
          await both(tx.db, n);
          tx.whileRollback(() => hooks.push(`rollback ${n}`));
          throw new Error('undone');
        });
      await expect(undone(1)).rejects.toThrow('undone');
      const runs = await mq.transaction(async (tx) => {
        await both(tx.db, 2);
        tx.whileCommit(() => hooks.push('commit'));
        if (tx.attempt < 3) throw new Conflict();
        await undone(3).catch(ignore);
        await mq.transaction((inner) => both(inner.db, 4));
        return tx.attempt;
      });
      expect([runs, await inbound.all(), await site.committedEffects()]).toEqual([3, [2, 4], [2, 4]]);
      expect(hooks.sort()).toEqual(['commit', 'rollback 1', 'rollback 3']);
      await until('sent rows are removed', async () => (await site.count('outbox')) === 0);
    },
  },
  {
    name: 'a caught SQL error that undid the transaction rejects it, and sends nothing',
    onEveryBroker: true,
    async run(site) {
      const { mq, both, inbound } = await service(site);
      const duplicate = `INSERT ${site.kind === 'sqlite' ? 'OR ROLLBACK' : ''} INTO ${site.counters} VALUES (1, 0)`;
      const swallowing = mq.transaction(async (tx) => {
        await both(tx.db, 1);
        await query(tx.db, duplicate).catch(ignore);
      });
      // MySQL undoes only the statement.
      await (site.kind === 'mysql' ? swallowing : failure(swallowing, 'TRANSACTION_ROLLED_BACK'));
      const expected = site.kind === 'mysql' ? [1] : [];
      expect([await inbound.all(), await site.committedEffects()]).toEqual([expected, expected]);
    },
  },
  {
    name: 'when COMMIT or its reply is lost, the caller hears "maybe", and message and row still agree',
    only: (setup) => onServers(setup) && !setup.store,
    onEveryBroker: true,
    async run(site) {
      const proxy = await site.proxy();
      const { mq, both, inbound } = await service(site, site.pool({ url: proxy.url }));
      for (const [n, lose] of (['request', 'reply'] as const).entries()) {
        proxy.loseCommit(`${site.effects} VALUES`, lose);
        const error = await failure(
          mq.transaction((tx) => both(tx.db, n)),
          'STORE_UNAVAILABLE',
        );
        expect(error.stored).toBe('maybe');
      }
      expect([await inbound.all(), await site.committedEffects()]).toEqual([[1], [1]]);
    },
  },
  {
    name: 'a send from a timer after its transaction ended fails loudly',
    onEveryBroker: true,
    async run(site) {
      const { mq, producer, inbound } = await service(site);
      const ended = Promise.withResolvers<void>();
      const { late } = await mq.transaction(() => ({
        late: ended.promise.then(() => sleep(1)).then(() => producer.send('late', key)),
      }));
      ended.resolve();
      await failure(late, 'TRANSACTION_ENDED');
      expect(await inbound.all()).toEqual([]);
    },
  },
  {
    name: 'fifty writers that conflict on one row make one message for each commit, in commit order',
    onEveryBroker: true,
    async run(site) {
      const { mq, producer, inbound } = await service(site, site.pool({ size: 5 }));
      let runs = 0;
      const increment = () =>
        mq.transaction(
          async ({ db }) => {
            runs++;
            const [{ n }] = await query(db, `SELECT n FROM ${site.counters} WHERE id = 1`);
            await producer.send(n + 1, key);
            await query(db, `UPDATE ${site.counters} SET n = ${n + 1} WHERE id = 1`);
          },
          { isolation: 'serializable' },
        );
      await Promise.all(range(50).map(increment));
      expect(await inbound.all()).toEqual(range(50, 1));
      expect(runs > 50).toBe(site.kind !== 'sqlite');
      const conflicting = mq.transaction(() => Promise.reject(new Conflict()), { attempts: 2 });
      await failure(conflicting, 'TOO_MANY_CONFLICTS');
    },
  },
  {
    name: 'a transaction that began first and commits last is not skipped',
    only: onServers,
    onEveryBroker: true,
    async run(site) {
      const { mq, pool, producer, both, inbound } = await service(site);
      using slow = await pool.borrow();
      await query(slow.db, 'BEGIN');
      await mq.within(slow.db, () => producer.send(1, { key: 'slow' }));
      await mq.transaction(async (tx) => {
        await both(tx.db, 2);
        await mq.transaction((quick) => both(quick.db, 3), { independent: true });
        await inbound.arrived(1);
      });
      await inbound.arrived(2);
      await query(slow.db, 'COMMIT');
      expect(await inbound.all(['k', 'slow'])).toEqual([3, 2, 1]);
    },
  },
  {
    name: "within sends with the owner's commit, and refuses hooks and a handle outside a transaction",
    async run(site) {
      const { mq, pool, both, inbound } = await service(site);
      using handle = await pool.borrow();
      const { db } = handle;
      await failure(mq.within(db, ignore), 'INVALID_OPTION');
      for (const [n, end] of ['ROLLBACK', 'COMMIT'].entries()) {
        await query(db, 'BEGIN');
        await mq.within(db, async (tx) => {
          await both(tx.db, n);
          await failure(() => tx.whileCommit(ignore));
          await mq.transaction((inner) => both(inner.db, 9).then(() => Promise.reject(new Error('no')))).catch(ignore);
        });
        await query(db, end);
      }
      expect([await inbound.all(), await site.committedEffects()]).toEqual([[1], [1]]);
    },
  },
];

import { expect } from '@jest/globals';
import { failure, range } from '../../../conformance/tools/expect.ts';
import { query } from '../tools/databases.ts';
import { commit, heads, row, sweep } from '../tools/rows.ts';
import { type Case, onServers, type Site, until } from '../tools/site.ts';

async function joining(site: Site) {
  const pool = site.pool();
  const store = await site.open({}, pool);
  const begin = async () => {
    const { db } = site.use(await pool.borrow());
    await query(db, 'BEGIN');
    return { db, unit: await store.transactor.join(db) };
  };
  return { pool, store, begin };
}

export const joiningCases: Case[] = [
  {
    name: 'join refuses a handle that is in no transaction, a pool, and anything else',
    async run(site) {
      const { pool, store } = await joining(site);
      using idle = await pool.borrow();
      for (const handle of [idle.db, pool.native, {}, undefined]) {
        await failure(store.transactor.join(handle), 'INVALID_OPTION');
      }
    },
  },
  {
    name: "joined rows share the fate of the owner's transaction and savepoints, and leave nothing behind",
    async run(site) {
      const { store, begin } = await joining(site);
      const first = await begin();
      await first.unit.write([row('rolled back')]);
      await query(first.db, 'ROLLBACK');

      const { db, unit } = await begin();
      await unit.write(range(900).map((n) => row(n)));
      await query(db, 'SAVEPOINT own');
      await unit.write([row('undone by the owner')]);
      await query(db, 'ROLLBACK TO SAVEPOINT own');
      const undone = unit.savepoint(() => unit.write([row('undone')]).then(() => Promise.reject(new Error('no'))));
      await expect(undone).rejects.toThrow('no');
      await unit.savepoint(() => unit.write([row('kept')]));
      await query(db, 'COMMIT');
      expect(await heads(store)).toEqual([...range(900).map(String), 'kept']);
      await store.outbox.heartbeat({ destination: 'here', id: 'relay', ttl: 1_000 });
      expect(await site.count(site.kind === 'postgres' ? 'joined' : 'joins')).toBe(0);
    },
  },
  {
    name: 'a write after the handle has left its transaction is TRANSACTION_ENDED, and writes nothing',
    async run(site) {
      const { store, begin } = await joining(site);
      for (const statements of [['COMMIT'], ['ROLLBACK'], ['ROLLBACK', 'BEGIN']]) {
        const { db, unit } = await begin();
        for (const text of statements) await query(db, text);
        if (statements.includes('BEGIN')) await store.transactor.join(db);
        await failure(unit.write([row('late')]), 'TRANSACTION_ENDED');
        if (statements.includes('BEGIN')) await query(db, 'COMMIT');
      }
      // The ROLLBACK is queued behind the write's first statement.
      const { db, unit } = await begin();
      await Promise.allSettled([unit.write([row('overtaken')]), query(db, 'ROLLBACK')]);
      expect(await heads(store)).toEqual([]);
    },
  },
  {
    name: 'a joined row comes in the order of its commit, not of its write',
    only: onServers,
    async run(site) {
      const { store, begin } = await joining(site);
      const rivals = {
        run: () => commit(store, [row('rival')]),
        async join() {
          const { db, unit } = await begin();
          await unit.write([row('rival')]);
          await query(db, 'COMMIT');
        },
      };
      const waitsForLock = async () =>
        site.kind === 'mysql' &&
        (
          await site.query(`SELECT 1 FROM performance_schema.data_locks
            WHERE object_name = '${site.prefix}locks' AND lock_status = 'WAITING'`)
        ).length > 0;

      for (const rival of Object.values(rivals)) {
        const early = await begin();
        await early.unit.write([row('early')]);
        await commit(store, [row('other key', { keyHash: 2 })]);
        let hasCommitted = false;
        const rivalling = rival().then(() => (hasCommitted = true));
        await until('the rival commits or waits', async () => hasCommitted || (await waitsForLock()));
        const order = hasCommitted ? ['rival', 'early'] : ['early', 'rival'];
        await query(early.db, 'COMMIT');
        await rivalling;
        expect((await heads(store, { shards: [1] })).slice(-2)).toEqual(order);
      }
    },
  },
  {
    name: "a commit between two pages never shows a key's later row without its earlier one",
    only: onServers,
    async run(site) {
      const { store, begin } = await joining(site);
      const filler = (count: number) =>
        commit(
          store,
          range(count).map(() => row('filler', { keyHash: 2 })),
        );
      const { db, unit } = await begin();
      await unit.write([row('first')]);
      // Gives the rows their ids at once, as any two transactions that insert at the same time may interleave them.
      if (site.kind === 'postgres') await query(db, 'SET CONSTRAINTS ALL IMMEDIATE');
      await filler(1_500);
      await unit.write([row('second')]);
      await filler(1);

      const seen: string[] = [];
      for await (const page of sweep(store)) {
        if (seen.length === 0) await query(db, 'COMMIT');
        seen.push(...page.map(({ head }) => head));
      }
      expect(seen.filter((head) => head === 'filler')).toHaveLength(1_501);
      expect([[], ['first', 'second']]).toContainEqual(seen.filter((head) => head !== 'filler'));
    },
  },
];

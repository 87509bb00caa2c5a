import { readFileSync } from 'node:fs';
import { expect } from '@jest/globals';
import { failure, range } from '../../../conformance/tools/expect.ts';
import { query, schemaSql } from '../tools/databases.ts';
import { commit, heads, row } from '../tools/rows.ts';
import { type Case, onlyOn, onServers, type Site } from '../tools/site.ts';

async function runScript(site: Site, script: string): Promise<void> {
  const { native } = site.pool({ options: site.kind === 'mysql' ? { multipleStatements: true } : {} });
  await (site.kind === 'sqlite' ? native.exec(script) : native.query(script));
}

export const schemaCases: Case[] = [
  {
    name: 'ten processes that race to create the tables all open the same ones',
    only: ({ pooler }) => !pooler,
    async run(site) {
      const processes = range(10).map(() => site.spawn('opener'));
      await Promise.all(processes.map((each) => each.next()));
      for (const each of processes) each.tell();
      const ids = await Promise.all(processes.map((each) => each.next()));
      expect(new Set(ids)).toEqual(new Set([(await site.open()).id]));
      expect(await site.count('schema')).toBe(1);
    },
  },
  {
    name: 'migrate: false creates nothing, and opens what schemaSql() made',
    async run(site) {
      const missing = await failure(site.open({ migrate: false }), 'SCHEMA_MISMATCH');
      expect(missing.message).toContain('schemaSql()');
      await runScript(site, schemaSql[site.kind]({ prefix: site.prefix }));
      const store = await site.open({ migrate: false });
      await commit(store, [row('a')]);
      expect(await heads(store)).toEqual(['a']);
    },
  },
  {
    name: 'tables of version 1 keep opening, with their rows',
    async run(site) {
      const golden = readFileSync(new URL(`../golden/${site.kind}-1.sql`, import.meta.url), 'utf8');
      await runScript(site, golden.replaceAll('redomq_', site.prefix));
      const mq = await site.connect({ destination: 'golden' });
      const arrived = Promise.withResolvers<unknown>();
      await mq.consume({ ...site.topic, name: 'golden' }, { group: 'g' }, arrived.resolve);
      expect(await arrived.promise).toMatchObject({ id: 'one', key: 'k', body: { n: 1 }, properties: { a: 'b' } });
    },
  },
  {
    name: 'a newer version or a missing table is refused, with the next step',
    async run(site) {
      await site.open();
      await site.query(`DROP TABLE ${site.prefix}leases`);
      expect((await failure(site.open(), 'SCHEMA_MISMATCH')).message).toContain(`lacks ${site.prefix}leases`);
      await site.query(`UPDATE ${site.prefix}schema SET version = 2`);
      expect((await failure(site.open(), 'SCHEMA_MISMATCH')).message).toMatch(/version 2.*Upgrade redomq/);
    },
  },
  {
    name: 'a disabled commit trigger is refused, since joined rows would never leave',
    only: onlyOn('postgres'),
    async run(site) {
      await site.open();
      await site.query(`ALTER TABLE ${site.prefix}joined DISABLE TRIGGER USER`);
      expect((await failure(site.open(), 'SCHEMA_MISMATCH')).message).toContain(`${site.prefix}at_commit`);
    },
  },
  {
    name: 'a statement that the database refuses is STORE_REFUSED, and the store goes on',
    async run(site) {
      await site.createUserTables();
      const store = await site.open({}, site.pool({ size: 1 }));
      await site.query(`DROP TABLE ${site.prefix}outbox`);
      await failure(heads(store), 'STORE_REFUSED');
      const sending = store.transactor.run(({ db }) => site.effect(db, 1).then(() => [row('a')]), undefined);
      await failure(sending, 'STORE_REFUSED');
      await store.transactor.run(({ db }) => site.effect(db, 2).then(() => []), undefined);
      expect(await site.committedEffects()).toEqual([2]);
    },
  },
  {
    name: 'a transaction that changes its search path or database still reaches the outbox',
    only: onServers,
    async run(site) {
      const pool = site.pool();
      const store = await site.open({}, pool);
      const leave = site.kind === 'postgres' ? 'SET LOCAL search_path = pg_catalog' : 'USE sys';
      using handle = await pool.borrow();
      for (const text of ['BEGIN', leave]) await query(handle.db, text);
      await (await store.transactor.join(handle.db)).write([row('joined')]);
      await query(handle.db, 'COMMIT');
      await store.transactor.run(({ db }) => query(db, leave).then(() => [row('run')]), undefined);
      expect(await heads(store)).toEqual(['joined', 'run']);
    },
  },
];

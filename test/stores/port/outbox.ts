import { randomBytes, randomUUID } from 'node:crypto';
import { expect } from '@jest/globals';
import * as fc from 'fast-check';
import type pg from 'pg';
import { range } from '../../../conformance/tools/expect.ts';
import { query } from '../tools/databases.ts';
import { allShards, commit, heads, held, row, sweep, swept } from '../tools/rows.ts';
import { type Case, until } from '../tools/site.ts';

const awkward = ["'", '\\', "\\'; --", '"', '?', ':name', '$1', '$$', '%', '🙂', 'é', ' ', '/*'];
const text = fc
  .array(fc.oneof(fc.constantFrom(...awkward), fc.string({ unit: 'grapheme', maxLength: 3 })), { maxLength: 6 })
  .map((parts) => parts.join(''));

/** Options under which each library gives rows in another shape than its default. */
const oddOptions = {
  postgres: { binary: true, types: { getTypeParser: () => () => 'mangled' } satisfies pg.CustomTypesConfig },
  mysql: {
    rowsAsArray: true,
    nestTables: true,
    supportBigNumbers: true,
    bigNumberStrings: true,
    namedPlaceholders: true,
    typeCast: (field: any) => `mangled ${field.string()}`,
    charset: 'latin1_swedish_ci',
  },
  sqlite: { readBigInts: true, returnArrays: true },
};

const relay = (ttl = 60_000, destination = 'here') => ({ destination, id: randomUUID(), ttl });

export const outboxCases: Case[] = [
  {
    name: "any text and bytes come back as they were, whatever the client's options",
    async run(site) {
      const pool = site.pool({ options: site.setup.store ? {} : oddOptions[site.kind] });
      const session = "SET autocommit = 0, sql_mode = 'NO_BACKSLASH_ESCAPES,ANSI', time_zone = '+09:00'";
      if (site.kind === 'mysql') pool.native.on('connection', (db: any) => db.query(session));
      const store = await site.open({}, pool);
      using handle = await pool.borrow();
      const rows = fc.array(
        fc.record({
          topic: fc.string({ maxLength: 20 }),
          keyHash: fc.oneof(fc.nat(), fc.constant(2 ** 48 - 1)),
          head: text,
          body: fc.uint8Array(),
        }),
        { minLength: 1, maxLength: 4 },
      );
      const plain = ({ topic, keyHash, head, body }: any) => [topic, keyHash, head, [...body]];
      const property = fc.asyncProperty(text, rows, async (destination, fields) => {
        const written = fields.map((each) => ({ ...each, destination }));
        await commit(store, written);
        await query(handle.db, 'BEGIN');
        await (await store.transactor.join(handle.db)).write(written);
        await query(handle.db, 'COMMIT');
        const read = await swept(store, { destination });
        expect(read.map(plain)).toEqual([...written, ...written].map(plain));
        const ids = read.map(({ rowId }) => rowId);
        expect(await store.outbox.remove(destination, ids)).toBe(read.length);
      });
      const longest = { topic: 'T'.repeat(500), keyHash: 0, head: 'h'.repeat(70_000), body: new Uint8Array(0) };
      await fc.assert(property, { seed: 4, numRuns: 20, examples: [['🙂'.repeat(255), [longest]]] });
      expect(await site.count('outbox')).toBe(0);
    },
  },
  {
    name: 'a sweep keeps to its destination and shards, and passes over keys and topics, letter for letter',
    async run(site) {
      const store = await site.open();
      await commit(store, [
        ...['Here', 'here ', 'hére'].map((destination) => row('elsewhere', { destination })),
        row('a'),
        row('b', { keyHash: 65 }),
        row('c', { keyHash: 2 }),
        row('d', { topic: 'Orders' }),
      ]);
      expect(await heads(store)).toEqual(['a', 'b', 'c', 'd']);
      expect(await heads(store, { shards: [1] })).toEqual(['a', 'b', 'd']);
      expect(await heads(store, { shards: [] })).toEqual([]);
      expect(await heads(store, { skipKeyHashes: [1, ...range(999, 100)] })).toEqual(['b', 'c']);
      expect(await heads(store, { skipTopics: ['orders', ...range(999).map(String)] })).toEqual(['d']);

      const ids = (await swept(store)).map(({ rowId }) => rowId);
      const removals = [await store.outbox.remove('Here', ids), await store.outbox.remove('here', [])];
      expect([...removals, await store.outbox.remove('here', ids)]).toEqual([0, 0, 4]);
      await commit(store, [row('new')]);
      expect(await store.outbox.remove('here', ids)).toBe(0);
    },
  },
  {
    name: 'one huge transaction comes in order and in pages, removed or not, and a pass ends though rows keep coming',
    async run(site) {
      const store = await site.open({}, site.pool({ size: 1 }));
      const written = range(12_345).map(String);
      await commit(
        store,
        written.map((head) => row(head)),
      );
      expect(await heads(store)).toEqual(written);
      const seen: string[] = [];
      for await (const page of sweep(store)) {
        expect(page.length).toBeLessThanOrEqual(1_000);
        seen.push(...page.map(({ head }) => head));
        const ids = page.slice(10).map(({ rowId }) => rowId);
        await store.outbox.remove('here', ids);
        await commit(store, [row('later')]);
      }
      expect(seen).toEqual(written);
    },
  },
  {
    name: 'a page of large rows stays near 8 MiB',
    async run(site) {
      const pool = site.pool();
      const store = await site.open({}, pool);
      const body = randomBytes(1_000_000);
      const rows = range(6).map((n) => row(n, { body }));
      await commit(store, rows);
      using handle = await pool.borrow();
      await query(handle.db, 'BEGIN');
      await (await store.transactor.join(handle.db)).write(rows);
      await query(handle.db, 'COMMIT');
      const pages = await Array.fromAsync(sweep(store));
      expect(pages.map((page) => page.length)).toEqual([9, 3]);
      expect(pages.flat().every((each) => body.equals(each.body))).toBe(true);
    },
  },
  {
    name: 'no two relays get one shard, and a lease ends by release, leave or time',
    async run(site) {
      const { outbox } = await site.open();
      const relays = range(4).map(() => relay());
      expect(await outbox.heartbeat(relays[0]!)).toEqual({ relays: [relays[0]!.id], held: [], free: allShards });
      const won = await Promise.all(relays.map((each) => outbox.acquire(each, allShards)));
      expect(won.flat().sort((a, b) => a - b)).toEqual(allShards);
      expect(await outbox.acquire(relay(60_000, 'Here'), [1])).toEqual([1]);
      await Promise.all(relays.map((each) => outbox.leave(each)));

      const [brief, lasting] = [relay(50), relay()];
      await outbox.heartbeat(brief);
      expect(await outbox.acquire(brief, [1, 2])).toEqual([1, 2]);
      expect(await outbox.acquire(lasting, [3, 4])).toEqual([3, 4]);
      await outbox.release(brief, [3]);
      await outbox.release(lasting, [4]);
      await until('the leases expire', async () => (await outbox.heartbeat(lasting)).free.includes(1));
      expect(await outbox.acquire(lasting, [1])).toEqual([1]);
      const free = allShards.filter((shard) => shard !== 1 && shard !== 3);
      expect(await outbox.heartbeat(lasting)).toEqual({ relays: [lasting.id], held: [1, 3], free });
      const revived = await outbox.heartbeat({ ...brief, ttl: 60_000 });
      expect([revived.held, revived.relays.length]).toEqual([[2], 2]);
    },
  },
  {
    name: 'backlogs tell of each destination, and reassign moves rows and half rows in order',
    async run(site) {
      const store = await site.open();
      const { outbox, halves } = store;
      expect(await outbox.backlogs(10)).toEqual([]);
      const written = range(1_200).map(String);
      const half = { ...row('half', { destination: 'old' }), token: randomUUID() };
      const old = await held(store, (unit) => unit.writeHalves([half]));
      await old.commit(written.map((head) => row(head, { destination: 'old' })));
      await commit(store, [row('newer')]);
      await outbox.heartbeat(relay());
      await until('the rows have aged', async () => (await outbox.backlogs(1))[1]!.age > 0);
      const age = expect.any(Number);
      expect(await outbox.backlogs(100)).toEqual([
        { destination: 'here', rows: 1, age, relays: 1 },
        { destination: 'old', rows: 100, age, relays: 0 },
      ]);
      expect(await outbox.reassign('old', 'here')).toBe(1_201);
      expect(await halves.expire('here', 0, 0)).toBe(1);
      expect(await heads(store)).toEqual([...written, 'newer', 'half']);
    },
  },
  {
    name: "notifications reach their destination's listeners, also on a joined commit, and take none of the pool",
    only: ({ kind, pooler, store }) => kind === 'postgres' && !pooler && !store,
    async run(site) {
      const proxy = await site.proxy();
      const store = await site.open({}, site.pool({ url: proxy.url, size: 1 }));
      const notifications = store.outbox.notifications!;
      const heard: string[] = [];
      const listenTo = (destination: string) =>
        notifications.listen(
          destination,
          () => heard.push(destination),
          () => heard.push('lost'),
        );
      await using _ = await listenTo("it's");
      await notifications.notify('other');
      await notifications.notify("it's");
      using handle = await site.pool().borrow();
      await query(handle.db, 'BEGIN');
      await (await store.transactor.join(handle.db)).write([row('a', { destination: "it's" })]);
      await query(handle.db, 'COMMIT');
      await until('both are heard', () => heard.length === 2);
      proxy.cutAll();
      await until('the loss is heard', () => heard.includes('lost'));
      expect(heard).toEqual(["it's", "it's", 'lost']);
    },
  },
  {
    name: "listening leaves nothing on a pooler's connections",
    only: ({ pooler }) => pooler,
    async run(site) {
      const pool = site.pool({ size: 20 });
      const store = await site.open({}, pool);
      const ignore = () => {};
      await using _ = await store.outbox.notifications!.listen('here', ignore, ignore);
      const ask = () =>
        query(pool.native, 'SELECT array(SELECT pg_listening_channels()::text) AS heard, pg_sleep(0.2)');
      const answers = await Promise.all(range(20).map(ask));
      expect(answers.flatMap(([{ heard }]) => heard)).toEqual([]);
    },
  },
];

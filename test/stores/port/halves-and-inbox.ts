import { randomUUID } from 'node:crypto';
import { expect } from '@jest/globals';
import { range } from '../../../conformance/tools/expect.ts';
import type { OpenStore } from '../../../core/ports/index.ts';
import { heads, held, row, swept } from '../tools/rows.ts';
import { type Case, onServers } from '../tools/site.ts';

const half = (head: string | number) => ({ ...row(head), token: randomUUID() });
const hour = 3_600_000;
const entries = (ids: string[], more = {}) => ({ topic: 'orders', group: 'g', ids, retention: hour, ...more });

async function claim(store: OpenStore, ids: string[], more = {}): Promise<string[]> {
  const claiming = await held(store, (unit) => unit.claim(entries(ids, more)));
  await claiming.commit();
  return claiming.result as string[];
}

export const halfAndInboxCases: Case[] = [
  {
    name: 'a half row is never absent while its transaction is open, to this process or another',
    async run(site) {
      const [writer, other] = [await site.open({}, site.pool({ size: 1 })), await site.open()];
      const [kept, dropped] = [half('kept'), half('dropped')];
      const probe = (token: string) => Promise.all([writer, other].map(({ halves }) => halves.probe(token)));

      await using first = await held(writer, (unit) => unit.writeHalves([kept]));
      expect(await probe(kept.token)).toEqual(['open', 'open']);
      await first.commit();
      await using second = await held(writer, (unit) => unit.writeHalves([dropped]));
      expect(await probe(dropped.token)).toEqual(['open', 'open']);
      await second.rollback();

      for (const { halves } of [writer, other]) {
        expect([await halves.probe(kept.token), await halves.probe(dropped.token)]).toEqual(['committed', 'absent']);
      }
      expect([await site.count('halves'), await heads(other)]).toEqual([1, []]);
    },
  },
  {
    name: 'a half row is promoted once however many race, and never after it is marked as sent',
    async run(site) {
      const store = await site.open();
      const { halves } = store;
      const [raced, sent, removed, ...old] = [half('raced'), half('sent'), half('removed'), ...range(1_001).map(half)];
      await (await held(store, (unit) => unit.writeHalves([raced, sent, removed, ...old]))).commit();
      await halves.markSent([sent.token]);
      await halves.remove([removed.token]);
      await Promise.all(range(5).map(() => halves.promote([raced.token, sent.token, removed.token])));
      expect(await heads(store)).toEqual(['raced']);

      expect([await halves.expire('here', hour, hour), await halves.expire('Here', 0, 0)]).toEqual([0, 0]);
      expect([await halves.expire('here', 0, hour), await halves.expire('here', 0, hour)]).toEqual([1_000, 1]);
      expect(await halves.probe(sent.token)).toBe('committed');
      expect(await halves.expire('here', 0, 0)).toBe(0);
      expect([await site.count('halves'), await site.count('outbox')]).toEqual([0, 1_002]);
    },
  },
  {
    name: 'the inbox tells ids, groups and topics apart byte for byte, and prunes only what has expired',
    async run(site) {
      const store = await site.open();
      const ids = ['a', 'A', 'a ', 'á', "'\\", '🙂', '🙃', `${'x'.repeat(254)}1`, `${'x'.repeat(254)}2`];
      await (await held(store, (unit) => unit.claim(entries(ids)))).rollback();
      expect(await claim(store, ['a'])).toEqual(['a']);
      expect(await claim(store, ids)).toEqual(ids.slice(1));
      expect([await claim(store, ids), await claim(store, [])]).toEqual([[], []]);
      expect(await claim(store, ['forever'], { retention: Infinity })).toEqual(['forever']);
      for (const more of [{ group: 'G' }, { topic: 'Orders' }]) {
        expect(await claim(store, ids, { ...more, retention: 0 })).toEqual(ids);
      }
      expect([await store.pruneInbox(10), await store.pruneInbox(10), await store.pruneInbox(10)]).toEqual([10, 8, 0]);
      expect([await claim(store, ['a']), await claim(store, ['a'], { group: 'G' })]).toEqual([[], ['a']]);
    },
  },
  {
    name: 'a claim waits for the outcome of an open one',
    async run(site) {
      const store = await site.open();
      for (const outcome of ['commit', 'rollback'] as const) {
        await using first = await held(store, (unit) => unit.claim(entries([outcome])));
        const second = claim(store, [outcome]);
        await site.query('SELECT 1');
        await first[outcome]();
        expect(await second).toEqual(outcome === 'commit' ? [] : [outcome]);
      }
    },
  },
  {
    name: "the relay's statements do not wait for the rows of a transaction that stays open",
    only: onServers,
    async run(site) {
      const store = await site.open({ timeout: 20_000 });
      const [done, sent] = [half('done'), half('sent')];
      await (await held(store, (unit) => unit.writeHalves([done, sent]))).commit([row('a'), row('b'), row('c')]);
      await claim(store, ['a', 'b', 'c'], { retention: 0 });
      await using _ = await held(store, async (unit) => {
        await unit.claim(entries(['d'], { retention: 0 }));
        await unit.writeHalves([half('open')]);
        await (await store.transactor.join(unit.db)).write([row('open', { keyHash: 2 })]);
      });
      await store.halves.markSent([sent.token]);
      expect([await store.halves.expire('here', 0, 0), await store.pruneInbox(10)]).toEqual([1, 3]);
      await store.outbox.heartbeat({ destination: 'here', id: randomUUID(), ttl: 1_000 });
      expect(await store.outbox.reassign('here', 'there')).toBe(4);
      const ids = (await swept(store, { destination: 'there' })).map(({ rowId }) => rowId);
      expect(await store.outbox.remove('there', ids)).toBe(4);
    },
  },
];

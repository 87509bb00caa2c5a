import { expect } from '@jest/globals';
import { range } from '../../../conformance/tools/expect.ts';
import { type Client, topic } from '../../../index.ts';
import { listen, sharedBroker } from '../tools/broker.ts';
import { query } from '../tools/databases.ts';
import { type Case, type Site, until } from '../tools/site.ts';

function send(site: Site, mq: Client<any, any>, body: unknown, key: string | number = 'k') {
  return mq.transaction((tx) => tx.send(site.topic, body, { key }));
}

export const relayCases: Case[] = [
  {
    name: "two relays share the shards and keep each key's order, also while one joins and one leaves",
    async run(site) {
      const { drivers } = sharedBroker(site);
      const producer = await site.connect({ drivers, relay: false });
      const inbound = await listen(site, producer);
      const first = await site.connect({ drivers });
      const keys = range(8);
      const counts = keys.map(() => 0);
      const round = () => Promise.all(keys.map((key) => send(site, producer, counts[key]!++, key)));
      await round();
      await inbound.arrived(keys.length);

      await site.connect({ drivers });
      await until('each has half of the shards', async () => {
        await round();
        const shares = await site.query(`SELECT count(*) AS n FROM ${site.prefix}leases GROUP BY relay`);
        return shares.map(({ n }) => Number(n)).join() === '32,32';
      });
      await round();
      await Promise.all([first.close(), round()]);
      await round();
      await inbound.all(keys);
      for (const key of keys) {
        const bodies = inbound.messages.filter((each) => each.key === String(key)).map(({ body }) => body);
        expect(bodies).toEqual([...range(counts[key]!), 'last']);
      }
    },
  },
  {
    name: 'a row that the broker refuses blocks only its key, shows in health, and can be discarded',
    async run(site) {
      const broker = sharedBroker(site);
      broker.refusedBody = '"bad"';
      const mq = await site.connect({ drivers: broker.drivers });
      const inbound = await listen(site, mq);
      const { id } = await send(site, mq, 'bad');
      await send(site, mq, 'behind');
      await until('health tells', () => mq.health().problems.some(({ error }) => error.code === 'BROKER_REFUSED'));
      await send(site, mq, 'other', 'another key');
      expect(await inbound.all(['another key'])).toEqual(['other']);

      const { blocked } = await mq.outbox.status();
      expect(blocked).toMatchObject([{ id, key: 'k', topic: site.topic.name }]);
      expect(await mq.outbox.discard(blocked[0]!.rowId)).toBe(true);
      expect(await inbound.all()).toEqual(['other', 'behind']);
      await until('health is ok', () => mq.health().status === 'ok');
    },
  },
  {
    name: "connect, transactions and outbox: 'always' work while the broker is down, and delivery follows unaided",
    onEveryBroker: true,
    async run(site) {
      const broker = sharedBroker(site);
      broker.isDown = true;
      const mq = await site.connect({ drivers: broker.drivers, outbox: 'always' });
      const producer = mq.producer(site.topic);
      await send(site, mq, 0);
      await Promise.all(range(20, 1).map((n) => producer.send(n, { key: 'k' })));
      await send(site, mq, 21);
      expect(mq.health()).toMatchObject({ status: 'degraded', connected: false });
      expect((await mq.outbox.status()).backlogs).toMatchObject([{ destination: mq.outbox.destination, rows: 22 }]);

      broker.isDown = false;
      await until('the client connects', () => mq.health().connected);
      expect(await (await listen(site, mq)).all()).toEqual(range(22));
    },
  },
  {
    name: 'relay: false leaves the rows to another client, which makes their topic and its groups from them',
    async run(site) {
      const { drivers } = sharedBroker(site);
      const producer = await site.connect({ drivers, relay: false });
      const declared = topic(site.topic.name, { partitions: 3, groups: ['g'], halfMessages: true });
      const options = { key: 'k', id: 'one', properties: { source: 'web' } };
      await producer.transaction((tx) => tx.send(declared, { n: 1 }, options));
      await producer.close();
      expect([await site.count('outbox'), await site.count('relays')]).toEqual([1, 0]);

      const relay = await site.connect({ drivers });
      await until('the row is sent', async () => (await site.count('outbox')) === 0);
      const arrived = Promise.withResolvers<unknown>();
      const undeclared = topic(declared.name, { halfMessages: true });
      const consumer = await relay.consume(undeclared, { group: 'g', from: 'latest' }, arrived.resolve);
      expect(await arrived.promise).toMatchObject({ ...options, body: { n: 1 } });
      expect(consumer.partitions).toHaveLength(3);
    },
  },
  {
    name: 'rows of another destination are left alone, reported, and sent once reassigned',
    async run(site) {
      const old = await site.connect({ url: 'memory:', destination: 'old broker', relay: false });
      for (const n of range(3)) await send(site, old, n);
      const mq = await site.connect({ refreshInterval: 100 });
      const inbound = await listen(site, mq);
      expect(await inbound.all()).toEqual([]);

      await old.transaction(({ db }) => query(db, `UPDATE ${site.prefix}outbox SET written_at = written_at - 60000`));
      await until('health tells', () => mq.health().problems.some(({ error }) => error.code === 'OUTBOX_UNRELAYED'));
      expect(await mq.outbox.reassign('old broker')).toBe(3);
      expect(await inbound.all()).toEqual([0, 1, 2]);
      await until('health is ok', () => mq.health().status === 'ok');
    },
  },
];

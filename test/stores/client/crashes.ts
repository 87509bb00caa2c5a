import { expect } from '@jest/globals';
import { range } from '../../../conformance/tools/expect.ts';
import { listen } from '../tools/broker.ts';
import { type Case, type Site, until } from '../tools/site.ts';

const destination = 'shared';

/** Puts the site's database out of service, and returns what brings it back. */
async function outageOf(site: Site): Promise<() => Promise<() => Promise<unknown>>> {
  if (site.kind === 'sqlite') return () => site.query('BEGIN EXCLUSIVE').then(() => () => site.query('COMMIT'));
  const server = site.use(await site.setup.ownServer!());
  site.url = server.url;
  return () => server.kill().then(() => () => server.restart());
}

export const crashCases: Case[] = [
  {
    name: 'the relay and an inbox consumer outlast a database that dies: health tells, and no attempt is spent',
    only: ({ kind, ownServer }) => kind === 'sqlite' || ownServer,
    onEveryBroker: true,
    async run(site) {
      const takeDown = await outageOf(site);
      await site.createUserTables();
      const store = () => site.store(site.kind === 'sqlite' ? { timeout: 2_000 } : {});
      const mq = await site.connect({ store: store() });
      const send = (n: number) => mq.transaction((tx) => tx.send(site.topic, n, { key: 'k' }));
      const options = { group: 'g', inbox: true, retry: { attempts: 1, maxDelay: 500 } } as const;
      await mq.consume(site.topic, options, ({ body }, tx) => site.effect(tx.db, body));
      await send(1);
      await until('the first is applied', async () => (await site.count('effects')) === 1);

      const bringBack = await takeDown();
      await mq.producer(site.topic).send(2, { key: 'k' });
      await until('health tells', () => mq.health().problems.some(({ error }) => error.code === 'STORE_UNAVAILABLE'));
      await bringBack();
      await until('health is ok', () => mq.health().status === 'ok');
      await send(3);
      await until('the last is applied', async () => (await site.committedEffects()).includes(3));
      expect(await site.committedEffects()).toEqual([1, 2, 3]);
    },
  },
  {
    name: "a killed relay's shards are taken over within 15 s",
    async run(site) {
      await site.createUserTables();
      const relay = site.spawn('relay', { destination });
      await relay.next();
      await until('it has every shard', async () => (await site.count('leases')) === 64);
      await relay.kill();
      const killed = performance.now();
      const mq = await site.connect({ destination });
      await until('its leases are taken', async () => {
        const [{ owners }] = await site.query(`SELECT count(*) AS owners FROM ${site.prefix}leases WHERE relay IN
          (SELECT id FROM ${site.prefix}relays WHERE expires_at > (SELECT min(expires_at) FROM ${site.prefix}relays))`);
        return Number(owners) === 64;
      });
      expect(performance.now() - killed).toBeLessThan(15_000);
      await (await listen(site, mq)).all(range(50));
    },
  },
  {
    name: 'kill -9 of a producer delivers what it had committed, and not what it had staged',
    onEveryBroker: true,
    async run(site) {
      await site.createUserTables();
      const producer = site.spawn('producer', { destination });
      await producer.next();
      await producer.kill();
      const inbound = await listen(site, await site.connect({ destination }));
      expect([await inbound.all(), await site.committedEffects()]).toEqual([[1], [1]]);
    },
  },
  {
    name: 'kill -9 of a service that commits and relays loses nothing, invents nothing and keeps each key in order',
    onEveryBroker: true,
    async run(site) {
      await site.createUserTables();
      const service = site.spawn('service', { destination });
      const reported: number[] = [];
      // Until the relay is at work too.
      while (reported.length < 100 || (await site.count('outbox')) > reported.length - 50) {
        for (const _ of range(25)) reported.push(await service.next());
      }
      await service.kill();

      const keys = range(4);
      const inbound = await listen(site, await site.connect({ destination }));
      const firstArrivals = [...new Set<number>(await inbound.all(keys))];
      const committed = await site.committedEffects();
      expect(committed).toEqual(expect.arrayContaining(reported));
      for (const key of keys) {
        expect(firstArrivals.filter((n) => n % 4 === key)).toEqual(committed.filter((n) => n % 4 === key));
      }
    },
  },
  {
    name: 'kill -9 between claim and effect, with later messages finished, has each effect once',
    onEveryBroker: true,
    async run(site) {
      await site.createUserTables();
      const sender = await site.connect();
      // Three keys in one partition.
      const narrow = { ...site.topic, options: { ...site.topic.options, partitions: 1 } };
      await sender.producer(narrow).sendBatch([1, 2, 3].map((n) => ({ body: n, key: n })));
      await sender.close();
      const consumer = site.spawn('consumer');
      await consumer.next();
      await consumer.kill();
      expect(await site.committedEffects()).not.toContain(1);

      const mq = await site.connect();
      await mq.consume(site.topic, { group: 'g', inbox: true }, ({ body }, tx) => site.effect(tx.db, body));
      await mq.producer(site.topic).sendBatch([1, 2, 3].map((n) => ({ body: n + 3, key: n })));
      await until('all are applied', async () => (await site.count('effects')) >= 6, 90_000);
      expect(await site.committedEffects()).toEqual(range(6, 1));
    },
  },
  {
    name: "several processes that write one key's messages have them delivered in commit order",
    async run(site) {
      await site.createUserTables();
      const inbound = await listen(site, await site.connect({ destination }));
      await Promise.all(range(3).map(() => site.spawn('counter', { destination }).next()));
      expect(await inbound.all()).toEqual(range(150, 1));
    },
  },
];

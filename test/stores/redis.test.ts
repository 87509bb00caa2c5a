import { randomUUID } from 'node:crypto';
import { inspect } from 'node:util';
import { expect, test } from '@jest/globals';
import { Cluster, Redis } from 'ioredis';
import { redis } from '../../adapters/redis/index.ts';
import { launch } from '../../conformance/launcher/index.ts';
import { failure, range } from '../../conformance/tools/expect.ts';
import { connect, topic } from '../../index.ts';
import { withServer } from '../conformance/servers.ts';
import { proxyTo } from './tools/proxy.ts';
import { until } from './tools/site.ts';

const minute = 60_000;
const patient = { timeout: 20_000 };
const entryOf = (id: string = randomUUID()) => ({ topic: 'orders', group: 'g', id, holder: randomUUID() });

function closing<Client extends Redis | Cluster>(client: Client) {
  client.on('error', () => {});
  return Object.assign(client, { [Symbol.dispose]: () => client.disconnect() });
}

await withServer('redis', ({ url }) => {
  test.concurrent('one of many holders gets a claim, which only it can renew or release', async () => {
    using client = closing(new Redis(url));
    const dedup = redis(client, patient);
    const id = randomUUID();
    const rivals = range(10).map(() => entryOf(id));
    const states = await Promise.all(rivals.map((entry) => dedup.claim(entry, minute)));
    expect(states).toEqual(['claimed', ...range(9).map(() => 'busy')]);
    const [holder, rival] = [rivals[0]!, rivals[1]!];

    await dedup.release(rival);
    expect([await dedup.claim(rival, minute), await dedup.claim(holder, minute)]).toEqual(['busy', 'claimed']);
    await dedup.release(holder);
    expect(await dedup.claim(rival, minute)).toBe('claimed');
    await dedup.complete(holder, minute);
    await dedup.release(rival);
    expect(await dedup.claim(rival, minute)).toBe('done');
    for (const other of [{ group: 'G' }, { topic: 'Orders' }, { id: `${id} ` }]) {
      expect(await dedup.claim({ ...rival, ...other }, minute)).toBe('claimed');
    }
  });

  test.concurrent('the claim of a holder that crashed expires, and so does the mark', async () => {
    using client = closing(new Redis(url));
    const dedup = redis(client, patient);
    const crashed = entryOf();
    await dedup.claim(crashed, 20);
    const [second, third] = [entryOf(crashed.id), entryOf(crashed.id)];
    await until('the claim expires', async () => (await dedup.claim(second, minute)) === 'claimed');
    await dedup.complete(second, 20.5);
    await until('the mark expires', async () => (await dedup.claim(third, minute)) === 'claimed');
  });

  test.concurrent('a consumer skips repeats, and a failure after the claim does not swallow the retry', async () => {
    using client = closing(new Redis(url));
    await using mq = await connect('memory:');
    const orders = topic<number>(`orders-${randomUUID()}`, { groups: ['g', 'h'] });
    const effects = { g: [] as number[], h: [] as number[] };
    for (const [group, done] of Object.entries(effects)) {
      await mq.consume(orders, { group, dedup: redis(client, patient), retry: { delay: 1 } }, ({ body, attempt }) => {
        if (attempt === 1) throw new Error('after the claim');
        done.push(body);
      });
    }
    await mq.producer(orders).sendBatch([1, 1, 2, 1, 3].map((n) => ({ body: n, id: `id-${n}`, key: 'k' })));
    await until('both are through', () => effects.g.includes(3) && effects.h.includes(3));
    expect(effects).toEqual({ g: [1, 2, 3], h: [1, 2, 3] });
  });

  test.concurrent('a silent or closed server is an outage, and its end needs no help', async () => {
    await using proxy = await proxyTo(url);
    using client = closing(new Redis(proxy.url, { retryStrategy: () => 500 }));
    await client.ping();
    const dedup = redis(client, { timeout: 300 });
    proxy.fallSilent();
    expect((await failure(dedup.claim(entryOf(), minute), 'STORE_UNAVAILABLE')).message).toContain('300 ms');
    const reconnecting = new Promise((resolve) => client.once('reconnecting', resolve));
    proxy.mend();
    await reconnecting;
    expect((await failure(dedup.claim(entryOf(), minute), 'STORE_UNAVAILABLE')).message).toContain('reconnecting');
    await until('it answers again', () => dedup.claim(entryOf(), minute).catch(() => false));
  });

  test.concurrent('a wrong password is refused without being repeated', async () => {
    using client = closing(new Redis(url, { username: 'nobody', password: 'not-the-secret' }));
    const error = await failure(redis(client, patient).claim(entryOf(), minute), 'STORE_REFUSED');
    expect(inspect(error, { depth: 10 })).not.toContain('not-the-secret');
  });

  test.concurrent('it works on a cluster', async () => {
    const settings = { 'cluster-enabled': 'yes', 'cluster-announce-ip': '127.0.0.1' };
    await using server = await launch('redis', { own: true, settings });
    using node = closing(new Redis(server.url));
    await node.call('CLUSTER', 'ADDSLOTSRANGE', 0, 16_383);
    await until('the cluster is up', async () => (await node.cluster('INFO')).includes('cluster_state:ok'));
    using cluster = closing(new Cluster([server.url]));
    const dedup = redis(cluster, patient);
    for (const entry of [entryOf(), entryOf('{tag}')]) {
      expect(await dedup.claim(entry, minute)).toBe('claimed');
      await dedup.complete(entry, Infinity);
      expect(await dedup.claim(entry, minute)).toBe('done');
    }
  });
});

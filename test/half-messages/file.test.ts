import { expect, test } from '@jest/globals';
import { type Message, topic } from '../../index.ts';
import { Site, until } from '../stores/tools/site.ts';
import { shop, shopped } from './shop.ts';

test('on file:, a halfMessages topic goes through the outbox', async () => {
  await using site = new Site({ kind: 'sqlite' });
  await site.createUserTables();
  const orders = topic<number>('orders', { halfMessages: true, groups: ['g'] });
  {
    await using mq = await site.connect({ relay: false });
    await shop(site, mq, orders);
  }
  expect([await site.count('outbox'), await site.count('halves')]).toEqual([3, 0]);

  const mq = await site.connect();
  const messages: Message<number>[] = [];
  await mq.consume(orders, { group: 'g' }, (message) => void messages.push(message));
  await until('the outbox is empty', async () => (await site.count('outbox')) === 0);
  await until('the topic is read', async () => (await mq.admin.lag(orders, 'g')).total === 0);
  messages.sort((a, b) => a.body - b.body);
  expect(messages.map(({ body, key, properties }) => ({ body, key, properties }))).toEqual(shopped);
  expect(site.errors).toEqual([]);
});

// Measuring a backlog, holding producers back, and clearing it in batches.
import { setTimeout as sleep } from 'node:timers/promises';
import { topic } from 'redomq';
import { connectExample, until } from './support.ts';

await using stack = new AsyncDisposableStack();
const mq = await connectExample(stack);
const clicks = topic<number>(`example-clicks-${Date.now()}`, { partitions: 2, groups: ['stats'] });
const lag = async () => (await mq.admin.lag(clicks, 'stats')).total;

await mq.producer(clicks).sendBatch(Array.from({ length: 5000 }, (_, click) => ({ body: click, key: click % 100 })));
await until(async () => (await lag()) === 5000);
console.log(`The group is ${await lag()} behind.`);

let counted = 0;
const heldBack = mq
  .producer(clicks, { maxLag: 100 })
  .send(5000, { key: 0 })
  .then(() => console.log(`A send with maxLag waited until ${counted} were counted.`));

// One slow call for 500 messages, where one for each would take 500 times as many.
const consumer = await mq.consumeBatch(clicks, { group: 'stats', size: 500 }, async (messages) => {
  await sleep(20);
  counted += messages.length;
});
await heldBack;
await until(async () => counted === 5001 && (await lag()) === 0);
console.log(`Counted ${counted}; the group is ${await lag()} behind.`);

await consumer.close();
await mq.admin.deleteTopic(clicks);

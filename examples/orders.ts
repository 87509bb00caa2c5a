// Order processing on any backend: `npm start`, or `REDOMQ_URL=kafka://localhost:9092 npm start`.
import { Conflict, topic } from 'redomq';
import { connectExample } from './support.ts';

interface Order {
  customer: string;
  number: number;
}

await using stack = new AsyncDisposableStack();
const mq = await connectExample(stack);

// One partition, to show that keys are independent even there.
const orders = topic<Order>('example-orders', { partitions: 1, groups: ['billing'] });
const producer = mq.producer(orders);

// A real broker may still hold orders from a run that was cut short.
const run = crypto.randomUUID();
const place = (customer: string, number: number) =>
  producer.send({ customer, number }, { key: customer, properties: { run } });

console.log('A transaction that conflicts twice:');
await mq.transaction(async (tx) => {
  await place('alice', 1);
  console.log(`  run ${tx.attempt} staged order 1`);
  tx.whileCommit(() => console.log(`  committed after ${tx.attempt} runs`));
  if (tx.attempt < 3) throw new Conflict();
});

console.log('A transaction that rolls back:');
await mq
  .transaction(async () => {
    await place('carol', 99);
    console.log('  staged order 99');
    throw new Error('out of stock');
  })
  .catch((error: Error) => console.log(`  rolled back: ${error.message}`));

await Promise.all([place('bob', 2), place('bob', 3), place('alice', 4), place('carol', 5)]);

console.log("Billing, where bob's first order fails twice:");
const billed: number[] = [];
const allBilled = Promise.withResolvers<void>();
mq.on('retry', ({ message }) => console.log(`  ${message.key} waits: attempt ${message.attempt} was declined`));
await mq.consume(orders, { group: 'billing' }, ({ body, attempt, properties }) => {
  if (properties['run'] !== run) return;
  if (body.number === 2 && attempt < 3) throw new Error('card declined');
  console.log(`  billed ${body.customer} for order ${body.number}`);
  if (billed.push(body.number) === 5) allBilled.resolve();
});
await allBilled.promise;

const times = (number: number) => billed.filter((one) => one === number).length;
console.log(`Order 1 was staged three times and billed ${times(1)} time; order 99 was billed ${times(99)} times.`);

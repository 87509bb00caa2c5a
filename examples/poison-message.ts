// Finding a message that keeps failing, setting it aside, and running it again after the fix.
import { topic } from 'redomq';
import { connectExample, until } from './support.ts';

await using stack = new AsyncDisposableStack();
const mq = await connectExample(stack);
const payments = topic<{ currency: string }>(`example-payments-${Date.now()}`, { partitions: 1 });
mq.on('deadLetter', ({ id, reason }) => console.log(`${id} is dead-lettered: ${reason}`));

const currencies = new Set(['EUR']);
const booked: string[] = [];
const consumer = await mq.consume(payments, { group: 'books' }, ({ id, body }) => {
  if (!currencies.has(body.currency)) throw new Error(`unknown currency ${body.currency}`);
  console.log(`${id} is booked`);
  booked.push(id);
});
await mq.producer(payments).sendBatch([
  { id: 'payment-1', key: 'account-7', body: { currency: 'CHF' } },
  { id: 'payment-2', key: 'account-7', body: { currency: 'EUR' } },
]);

await until(() => consumer.inspect().some(({ attempt }) => attempt > 1));
for (const { key, message, lastError } of consumer.inspect()) {
  console.log(`${key} is held by ${message.id}: ${String(lastError)}`);
  await consumer.skip(message.id);
}
await until(() => booked.includes('payment-2'));

for (const { id, body, error } of await mq.admin.deadLetters(payments, 'books')) {
  console.log(`Dead letter ${id} ${JSON.stringify(body)}: ${error}`);
}

currencies.add('CHF');
const redriven = await mq.admin.redrive(payments, 'books', { filter: ({ error }) => error.includes('CHF') });
await until(() => booked.includes('payment-1'));
console.log(`Redrove ${redriven}; ${(await mq.admin.deadLetters(payments, 'books')).length} left.`);

await consumer.close();
await mq.admin.deleteTopic(payments);

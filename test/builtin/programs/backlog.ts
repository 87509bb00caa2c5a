// Fills or drains a backlog of 256-byte JSON messages, and prints the peak resident memory in megabytes.
import { connect, topic } from '../../../index.ts';

const [url, role, total] = process.argv.slice(2);
const count = Number(total);
const events = topic('events', { groups: ['g'] });
await using mq = await connect(url);

if (role === 'fill') {
  const producer = mq.producer(events);
  const body = { padding: 'x'.repeat(242) };
  const batch = Array.from({ length: 1000 }, (_, key) => ({ key, body }));
  for (let sent = 0; sent < count; sent += batch.length) await producer.sendBatch(batch);
} else {
  const drained = Promise.withResolvers();
  let handled = 0;
  await mq.consume(events, { group: 'g' }, async () => {
    await Promise.resolve();
    if (++handled === count) drained.resolve();
  });
  await drained.promise;
}
console.log((process.resourceUsage().maxRSS * 1024) / 1e6);

// Delays messages by a day, or moves short ones past them. Prints the peak resident memory and the heap, in megabytes.
import { connect, topic } from '../../../index.ts';

const [url, role, total] = process.argv.slice(2);
const reminders = topic('reminders', { groups: ['g'] });
await using mq = await connect(url);
const producer = mq.producer(reminders);

if (role === 'fill') {
  const batch = Array.from({ length: 1000 }, (_, key) => ({ key, body: 'x'.repeat(100), delay: 24 * 3_600_000 }));
  for (let sent = 0; sent < Number(total); sent += batch.length) await producer.sendBatch(batch);
} else {
  const arrived = Promise.withResolvers();
  await mq.consume(reminders, { group: 'g' }, ({ body }) => arrived.resolve(body));
  await producer.send('short', { delay: 2000 });
  if ((await arrived.promise) !== 'short') throw new Error('A message came a day early.');
}
// One collection leaves the memory of dead buffers to a background thread. The next waits for it.
gc!();
gc!();
const { heapUsed, external } = process.memoryUsage();
console.log(JSON.stringify({ peak: (process.resourceUsage().maxRSS * 1024) / 1e6, held: (heapUsed + external) / 1e6 }));

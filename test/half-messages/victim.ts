// Runs one transaction that sends, and dies by kill -9 at the given point.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, topic } from '../../index.ts';
import { pools, query } from '../stores/tools/databases.ts';
import { type Point, Taps } from './taps.ts';

const { kind, url, prefix, brokerUrl, name, point } = JSON.parse(process.env.VICTIM!);
const taps = new Taps();
taps.at[point as Point] = () => process.kill(process.pid, 'SIGKILL');

await using pool = pools[kind as keyof typeof pools](url, 2);
const store = taps.store(pool.store({ prefix }));
await using mq = await connect({ url: brokerUrl, drivers: { rocketmq: taps.driver }, store, relay: false });
const producer = mq.producer(topic(name, { halfMessages: true }));
while (!taps.isAnswering) await sleep(20);

await mq.transaction(async (tx) => {
  await query(tx.db, `INSERT INTO ${prefix}effects VALUES (1)`);
  await producer.send(1, { id: 'one', key: 'k' });
});

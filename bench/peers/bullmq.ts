import { Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import type { Order } from '../order.ts';
import type { Client, Site } from '../peer.ts';

export async function open(site: Site): Promise<Client> {
  const connection = new Redis(site.url, { maxRetriesPerRequest: null });
  const queue = new Queue<Order>(site.topic, { connection, defaultJobOptions: { removeOnComplete: true } });
  let worker: Worker | undefined;
  await queue.waitUntilReady();
  return {
    send: (order) => queue.add('order', order),
    sendBatch: (orders) => queue.addBulk(orders.map((data) => ({ name: 'order', data }))),
    consume(listener) {
      worker = new Worker<Order>(site.topic, async (job) => listener(job.data), { connection, concurrency: 200 });
      return worker.waitUntilReady();
    },
    async close() {
      await worker?.close();
      await queue.close();
      connection.disconnect();
    },
  };
}

import { PgBoss } from 'pg-boss';
import type { Order } from '../order.ts';
import type { Client, Site } from '../peer.ts';
import { CONNECTIONS, insertOrder, openDatabase } from './database.ts';

const WORKERS = { batchSize: 1_000, localConcurrency: 4, pollingIntervalSeconds: 0.5, burstWhenBatchFull: true };

export async function open(site: Site): Promise<Client> {
  const database = await openDatabase(site);
  // NOTIFY slows its commits, so it is on only where latency is measured.
  const notify = site.variant === 'notify';
  const boss = new PgBoss({ connectionString: site.url, max: CONNECTIONS, schedule: false, useListenNotify: notify });
  await boss.start();
  if (site.creates) await boss.createQueue(site.topic, { notify });
  return {
    send: (order) =>
      database.transaction(async (db) => {
        await insertOrder(db, order);
        await boss.send(site.topic, order, { db: { executeSql: (text, values) => db.query(text, values) } });
      }),
    sendBatch: (orders) =>
      boss.insert(
        site.topic,
        orders.map((data) => ({ data })),
      ),
    consume: (listener) =>
      boss.work<Order>(site.topic, WORKERS, async (jobs) => {
        for (const job of jobs) await listener(job.data);
      }),
    audit: database.audit('SELECT data AS body FROM pgboss.job'),
    close: () => boss.stop().then(database.close),
  };
}

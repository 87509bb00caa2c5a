import { type Client, Conflict, type Topic } from '../../index.ts';
import type { Site } from '../stores/tools/site.ts';

/** A program that knows nothing of its backend or store. It commits the orders 1, 2 and 5, and no other. */
export async function shop(site: Site, mq: Client<any, any>, orders: Topic<number>): Promise<void> {
  const producer = mq.producer(orders);
  const order = async (db: unknown, n: number) => {
    await site.effect(db, n);
    await producer.send(n, { key: `customer-${n}`, properties: { source: 'web' } });
  };
  const cancelled = new Error('cancelled');
  const cancel = (n: number) =>
    mq
      .transaction(({ db }) => order(db, n).then(() => Promise.reject(cancelled)))
      .catch((error: unknown) => error === cancelled || Promise.reject(error));

  await mq.transaction(async ({ db }) => {
    await order(db, 1);
    await order(db, 2);
    await cancel(3);
  });
  await cancel(4);
  await mq.transaction(async ({ db, attempt }) => {
    await order(db, 5);
    if (attempt < 3) throw new Conflict();
  });
}

export const shopped = [1, 2, 5].map((body) => ({ body, key: `customer-${body}`, properties: { source: 'web' } }));

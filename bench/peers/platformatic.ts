import { Admin, Consumer, ProduceAcks, Producer } from '@platformatic/kafka';
import { decode, encode, type Order, PARTITIONS } from '../order.ts';
import type { Client, Site } from '../peer.ts';

export async function open(site: Site): Promise<Client> {
  const { topic } = site;
  const base = { clientId: 'bench', bootstrapBrokers: [new URL(site.url).host], timeout: 30_000 };
  if (site.creates) {
    const admin = new Admin(base);
    await admin.createTopics({ topics: [topic], partitions: PARTITIONS, replicas: 1 });
    await admin.close();
  }
  if (site.consumes) {
    // By default it commits after every fetch. An interval is cheaper.
    const consumer = new Consumer({ ...base, groupId: topic, maxWaitTime: 100, autocommit: 1_000 });
    return {
      async consume(listener) {
        const stream = await consumer.consume({ topics: [topic], mode: 'earliest' });
        stream.on('data', ({ value }) => void listener(decode(value)));
      },
      close: () => consumer.close(true),
    };
  }
  // By default only five requests are in flight, which would leave most callers waiting.
  const producer = new Producer({ ...base, acks: ProduceAcks.ALL, maxInflights: 256 });
  const sendBatch = (orders: Order[]) =>
    producer.send({ messages: orders.map((each) => ({ topic, key: Buffer.from(each.key), value: encode(each) })) });
  return { send: (order) => sendBatch([order]), sendBatch, close: () => producer.close() };
}

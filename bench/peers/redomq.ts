import { type Client as Mq, connect, topic } from '../../index.ts';
import { KEYS, type Order, PARTITIONS } from '../order.ts';
import { type Client, GROUP, type Listener, type Site } from '../peer.ts';

export async function open(site: Site): Promise<Client> {
  const url = new URL(site.url);
  if (site.variant === 'proxy') url.searchParams.delete('namesrv');
  return clientOf(await connect(url), site);
}

/** Every option is at its default, but `concurrency` for a slow listener. */
export function clientOf<Db, Handle>(mq: Mq<Db, Handle>, site: Site) {
  const orders = topic<Order>(site.topic, { partitions: PARTITIONS, groups: [GROUP] });
  const producer = mq.producer(orders);
  const options = { group: GROUP, ...(site.slowListener && { concurrency: KEYS }) };
  return {
    send: (order: Order) => producer.send(order, { key: order.key }),
    sendBatch: (batch: Order[]) => producer.sendBatch(batch.map((body) => ({ body, key: body.key }))),
    consume: (listener: Listener) => mq.consume(orders, options, (message) => listener(message.body)),
    close: () => mq.close(),
  };
}

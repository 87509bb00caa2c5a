import { crc32 } from 'node:zlib';
import { type Channel, connect, type ConsumeMessage } from 'amqplib';
import { decode, encode, type Order, PARTITIONS } from '../order.ts';
import type { Client, Listener, Site } from '../peer.ts';

/** A quorum queue for each partition, persistent messages, and a confirm for each. */
export async function open(site: Site): Promise<Client> {
  const connection = await connect(site.url, { noDelay: true });
  const publisher = await connection.createConfirmChannel();
  const queues = Array.from({ length: PARTITIONS }, (_, partition) => `${site.topic}.${partition}`);
  if (site.creates) {
    for (const queue of queues) await publisher.assertQueue(queue, { arguments: { 'x-queue-type': 'quorum' } });
  }
  const send = (order: Order) =>
    new Promise<void>((resolve, reject) => {
      const queue = queues[crc32(order.key) % PARTITIONS]!;
      publisher.sendToQueue(queue, encode(order), { persistent: true }, (error) => (error ? reject(error) : resolve()));
    });
  const [prefetch, receiver] = site.variant === 'ordered' ? [1, ackingEach] : [500, ackingInBulk];
  return {
    send,
    sendBatch: (orders) => Promise.all(orders.map(send)),
    consume: (listener) =>
      Promise.all(
        queues.map(async (queue) => {
          const channel = await connection.createChannel();
          await channel.prefetch(prefetch);
          const receive = receiver(channel, listener);
          await channel.consume(queue, (message) => void receive(message!));
        }),
      ),
    async close() {
      // After the acks that are still due.
      await new Promise(setImmediate);
      await connection.close();
    },
  };
}

function ackingEach(channel: Channel, listener: Listener) {
  return async (message: ConsumeMessage) => {
    await listener(decode(message.content));
    channel.ack(message);
  };
}

/** One ack for all that came in a turn of the event loop. Only for a listener that does not wait. */
function ackingInBulk(channel: Channel, listener: Listener) {
  let last: ConsumeMessage | undefined;
  const flush = () => {
    channel.ack(last!, true);
    last = undefined;
  };
  return (message: ConsumeMessage) => {
    if (!last) setImmediate(flush);
    last = message;
    return listener(decode(message.content));
  };
}

import { ConsumeResult, Producer, PushConsumer, SimpleConsumer } from 'rocketmq-client-nodejs';
import { decode, encode, PARTITIONS } from '../order.ts';
import { type Client, GROUP, type Site } from '../peer.ts';

// The most that the proxy hands out in one receive.
const RECEIVE_BATCH = 32;
const quiet = () => {};

/** The client cannot create anything, so it uses the FIFO topic and the ordered group that redomq has made. */
export async function open(site: Site): Promise<Client> {
  const { topic } = site;
  const base = {
    endpoints: new URL(site.url).host,
    namespace: '',
    requestTimeout: 30_000,
    logger: { info: quiet, warn: quiet, error: console.error },
  };
  if (!site.consumes) {
    const producer = new Producer({ ...base, topics: [topic] });
    await producer.startup();
    return {
      send: (order) => producer.send({ topic, messageGroup: order.key, body: encode(order) }),
      close: () => producer.shutdown(),
    };
  }

  const subscription = { ...base, consumerGroup: `${topic}|${GROUP}`, subscriptions: new Map([[topic, '*']]) };
  return {
    async consume(listener) {
      if (site.variant === 'push') {
        return new PushConsumer({
          ...subscription,
          // Runs the different keys of one receive at once.
          enableFifoConsumeAccelerator: true,
          messageListener: {
            async consume({ body }) {
              await listener(decode(body));
              return ConsumeResult.SUCCESS;
            },
          },
        }).startup();
      }
      const consumer = new SimpleConsumer({ ...subscription, awaitDuration: 5_000 });
      await consumer.startup();
      // A queue waits until its batch is acknowledged, so there is work for one loop a queue.
      const loop = async () => {
        for (;;) {
          const acks = [];
          for (const message of await consumer.receive(RECEIVE_BATCH, 30_000)) {
            await listener(decode(message.body));
            acks.push(consumer.ack(message));
          }
          await Promise.all(acks);
        }
      };
      for (let queue = 0; queue < PARTITIONS; queue++) void loop();
    },
    // A shutdown would wait for the long polls. The topic is not used again, and the process ends.
    close: () => Promise.resolve(),
  };
}

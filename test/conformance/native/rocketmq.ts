import { Producer, SimpleConsumer } from 'rocketmq-client-nodejs';
import type { NativeClient } from '../../../conformance/index.ts';

/** Where the proxy puts these keys. */
export const keyPlacement = { k0: 6, k1: 2, k2: 7 };

export function nativeRocketMq(url: string): NativeClient {
  // The default logger writes to the home folder.
  const options = { endpoints: new URL(url).host, namespace: '', logger: { info() {}, warn() {}, error() {} } };
  return {
    async send(topic, { key, body, properties }) {
      await using cleanup = new AsyncDisposableStack();
      const producer = cleanup.adopt(new Producer({ ...options, topic }), (each) => each.shutdown());
      await producer.startup();
      await producer.send({
        topic,
        messageGroup: key,
        body: Buffer.from(body),
        properties: new Map(Object.entries(properties)),
      });
    },
    async receive(topic, group) {
      await using cleanup = new AsyncDisposableStack();
      const subscription = {
        consumerGroup: `${topic}|${group}`,
        subscriptions: new Map([[topic, '*']]),
        awaitDuration: 5_000,
      };
      const consumer = cleanup.adopt(new SimpleConsumer({ ...options, ...subscription }), (each) => each.shutdown());
      await consumer.startup();
      for (;;) {
        const [first] = await consumer.receive(1, 10_000);
        if (first)
          return {
            key: first.messageGroup!,
            body: String(first.body),
            properties: Object.fromEntries(first.properties),
          };
      }
    },
  };
}

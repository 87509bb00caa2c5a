import { Kafka, logLevel } from 'kafkajs';
import type { NativeClient } from '../../../conformance/index.ts';

export function nativeKafka(url: string): NativeClient {
  const kafka = new Kafka({ brokers: url.replace(/^\w+:\/\/|[/?].*/g, '').split(','), logLevel: logLevel.NOTHING });
  return {
    async send(topic, { key, body, properties }) {
      await using cleanup = new AsyncDisposableStack();
      const producer = cleanup.adopt(kafka.producer(), (each) => each.disconnect());
      await producer.connect();
      await producer.send({ topic, messages: [{ key, value: body, headers: properties }] });
    },
    async receive(topic, group) {
      await using cleanup = new AsyncDisposableStack();
      const options = { groupId: `${topic}:${group}`, maxWaitTimeInMs: 100 };
      const consumer = cleanup.adopt(kafka.consumer(options), (each) => each.disconnect());
      const first = Promise.withResolvers<any>();
      await consumer.subscribe({ topic });
      await consumer.run({ eachMessage: async ({ message }) => first.resolve(message) });
      const { key, value, headers } = await first.promise;
      const properties = Object.fromEntries(Object.entries(headers).map(([name, bytes]) => [name, String(bytes)]));
      return { key: String(key), body: String(value), properties };
    },
  };
}

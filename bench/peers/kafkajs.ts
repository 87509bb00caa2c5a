import { connect } from 'node:net';
import kafkajs, { type KafkaConfig } from 'kafkajs';
import { decode, type Order, PARTITIONS } from '../order.ts';
import type { Client, Site } from '../peer.ts';

export function settingsFor(site: Site) {
  const client: KafkaConfig = {
    brokers: [new URL(site.url).host],
    logLevel: kafkajs.logLevel.NOTHING,
    // Its own sockets leave Nagle's algorithm on.
    socketFactory: ({ host, port, onConnect }) => connect({ host, port, noDelay: true }, onConnect),
  };
  return {
    client,
    producer: { createPartitioner: kafkajs.Partitioners.DefaultPartitioner },
    consumer: { groupId: site.topic, maxWaitTimeInMs: 100 },
    run: { partitionsConsumedConcurrently: site.slowListener ? PARTITIONS : 1 },
  };
}

export async function open(site: Site): Promise<Client> {
  const { topic } = site;
  const settings = settingsFor(site);
  const kafka = new kafkajs.Kafka(settings.client);
  const producer = kafka.producer(settings.producer);
  const consumer = kafka.consumer(settings.consumer);
  const connection = site.consumes ? consumer : producer;
  await connection.connect();
  const sendBatch = (orders: Order[]) =>
    producer.send({
      topic,
      acks: -1,
      messages: orders.map((each) => ({ key: each.key, value: JSON.stringify(each) })),
    });
  return {
    send: (order) => sendBatch([order]),
    sendBatch,
    async consume(listener) {
      await consumer.subscribe({ topic, fromBeginning: true });
      await consumer.run({ ...settings.run, eachMessage: async ({ message }) => listener(decode(message.value!)) });
    },
    close: () => connection.disconnect(),
  };
}

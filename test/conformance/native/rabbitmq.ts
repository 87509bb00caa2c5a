import { connect, type ConsumeMessage } from 'amqplib';
import type { NativeClient } from '../../../conformance/index.ts';

// AMQP has no key of its own.
const KEY = 'redomq-amqp-key';

export function nativeRabbitMq(url: string): NativeClient {
  const channelIn = async (cleanup: AsyncDisposableStack) =>
    cleanup.adopt(await connect(url), (connection) => connection.close()).createConfirmChannel();
  return {
    async send(topic, { key, body, properties }) {
      await using cleanup = new AsyncDisposableStack();
      const channel = await channelIn(cleanup);
      channel.publish(topic, '0', Buffer.from(body), { headers: { ...properties, [KEY]: key } });
      await channel.waitForConfirms();
    },
    async receive(topic) {
      await using cleanup = new AsyncDisposableStack();
      const channel = await channelIn(cleanup);
      const first = Promise.withResolvers<ConsumeMessage | null>();
      await channel.consume(`redomq.v1:topic:${topic}:first:0`, first.resolve);
      const { content, properties } = (await first.promise)!;
      return { key: properties.headers![KEY], body: String(content), properties: properties.headers! };
    },
  };
}

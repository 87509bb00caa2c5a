import { deflateSync, gzipSync, zstdCompressSync } from 'node:zlib';
import { describe, expect, test } from '@jest/globals';
import { compressFrameSync } from 'lz4-napi';
import { Producer, SimpleConsumer } from 'rocketmq-client-nodejs';
import { withServer } from '../conformance/servers.ts';
import {
  append,
  bodiesOf,
  group,
  join,
  never,
  newTopic,
  range,
  record,
  remoting,
  send,
  transports,
  until,
} from './support.ts';

const comparable = ({ id, key, partition, timestamp, body, properties }) => ({
  fields: [id, key, partition, timestamp, Buffer.from(body).toString('hex')],
  properties: new Map(Object.entries(properties ?? {})),
});
const byId = (records) => new Map(records.map((each) => [each.id, comparable(each)]));

await withServer('rocketmq', ({ url }) => {
  const native = {
    endpoints: new URL(url).host,
    namespace: '',
    requestTimeout: 20_000,
    logger: { info() {}, warn() {}, error() {} },
  };

  describe.each(transports)('%s', (transport) => {
    test.concurrent('what RocketMQ cannot take as it is comes back unchanged on both transports', async () => {
      await using topic = await newTopic(url, { partitions: 7 });
      const sender = await topic.over(transport);
      const keys = [' ', 'a\n\x01\x02', '\x85', 'é'.repeat(32), 'k'.repeat(255), 'redomq-keyless-0'];
      const properties = JSON.parse('{"empty":"","__proto__":"a","constructor":"b","é":" "}');
      const most = Object.fromEntries(range(80).map((n) => [`p${n}`, 'v'.repeat(150)]));
      const records = [
        ...keys.map((key) => record(sender, 'key', key)),
        ...range(7).map((partition) => record(sender, 'keyless', undefined, { partition, timestamp: partition })),
        ...range(60).map((n) => record(sender, 'placed', `${'aé€😀'.repeat(n % 4)}${n}`)),
        record(sender, '', 'k', { id: ' ', properties }),
        record(sender, 'most', 'k', { properties: most }),
      ];
      await append(sender, records);
      for (const name of transports) {
        await topic.handle.ensureGroup(group(name), never);
        await using member = await join(await topic.over(name), { name, acks: true });
        await member.take(records.length);
        expect(byId(member.records)).toEqual(byId(records));
      }
    });

    test.concurrent('the largest record is stored and received', async () => {
      await using topic = await newTopic(url);
      const handle = await topic.over(transport);
      const body = Buffer.alloc(handle.limits.recordBytes, 7);
      await append(handle, [record(handle, '', 'k', { body })]);
      await using member = await join(handle);
      await member.take(1);
      expect(body.equals(member.records[0].body)).toBe(true);
    });

    test.concurrent("once a record is refused, its key's later ones are not stored", async () => {
      await using topic = await newTopic(url, { partitions: 8 });
      const handle = await topic.over(transport);
      const records = [
        record(handle, 'x'.repeat(5 * 2 ** 20), 'k0'),
        record(handle, 'later', 'k0'),
        record(handle, 'other', 'k1'),
      ];
      const failures = await handle.append(records, never);
      expect([...failures].map(([index, { error, stored }]) => [index, error.code, stored])).toEqual([
        [0, 'MESSAGE_TOO_LARGE', 'no'],
        [1, 'MESSAGE_TOO_LARGE', 'no'],
      ]);
      expect(await topic.lag()).toBe(1);
    });

    test.concurrent("RocketMQ's own client reads what is sent", async () => {
      await using topic = await newTopic(url);
      const handle = await topic.over(transport);
      const sent = record(handle, 'hello', 'customer-7', { properties: { source: 'web' } });
      await append(handle, [sent]);
      const subscriptions = new Map([[topic.name, '*']]);
      const consumer = new SimpleConsumer({
        ...native,
        consumerGroup: `${topic.name}|g`,
        subscriptions,
        awaitDuration: 5000,
      });
      await consumer.startup();
      const [view] = await consumer.receive(1, 10_000).finally(() => consumer.shutdown());
      expect([view.messageId, view.messageGroup, String(view.body), view.bornTimestamp.getTime()]).toEqual([
        sent.id,
        'customer-7',
        'hello',
        sent.timestamp,
      ]);
      expect(view.properties.get('source')).toBe('web');
    });

    test.concurrent("what RocketMQ's own client sends is read, in one order with the rest of its key", async () => {
      await using topic = await newTopic(url, { partitions: 8 });
      const handle = await topic.over(transport);
      const producer = new Producer({ ...native, topic: topic.name });
      await producer.startup();
      await send(topic.handle, ['first']);
      const message = { topic: topic.name, messageGroup: 'k', tag: 't', body: Buffer.from('second') };
      const { messageId } = await producer
        .send({ ...message, properties: new Map([['a', 'b']]) })
        .finally(() => producer.shutdown());
      await send(handle, ['third']);
      await using member = await join(handle, { acks: true });
      expect(await member.take(3)).toEqual(['first', 'second', 'third']);
      expect(member.records[1]).toMatchObject({ id: messageId, key: 'k', partition: handle.partitionOf('k') });
      expect(member.records[1].properties).toEqual({ a: 'b' });
    });

    test.concurrent('compressed bodies are opened, and odd messages delivered', async () => {
      await using topic = await newTopic(url);
      using foreign = await remoting(url);
      const store = (flags: number, body: Uint8Array, properties = '') => {
        const fields = { a: 'p', b: topic.name, c: topic.name, d: 1, e: 0, f: flags, g: 1, h: 0, i: properties };
        return foreign.request('send', fields, { body });
      };
      await store(0x301, deflateSync('zlib'));
      await store(0x201, zstdCompressSync('zstd'));
      await store(0x101, compressFrameSync('lz4'));
      await store(0x001, gzipSync('gzip'));
      await store(0x301, Buffer.from('damaged'));
      await store(0, Buffer.from('forged'), 'redomq-rocketmq1\x01{"key":7}\x02redomq-rocketmq1-time\x01soon\x02');
      await using member = await join(await topic.over(transport), { acks: true });
      await until(() => member.records.length === 6);
      expect(bodiesOf(member.records)).toEqual(['zlib', 'zstd', 'lz4', 'gzip', 'damaged', 'forged']);
      expect(member.records[5]).toMatchObject({ key: undefined, timestamp: 1, properties: undefined });
    });
  });
});

import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { join, record, scene, store } from './tools.ts';

export function nativeCases(url) {
  test.concurrent('a native client reads the body, the id and the properties in their usual places', async () => {
    await using s = await scene(url);
    await store(await s.topic(), record('id-1', { partition: 1, key: 'customer', properties: { source: 'web' } }));
    const { content, properties } = await new Promise((resolve) => void s.native.consume(s.part('first:1'), resolve));
    expect(content.toString()).toBe('id-1');
    expect(properties).toMatchObject({
      messageId: 'id-1',
      deliveryMode: 2,
      timestamp: 1_700_000_000,
      headers: { source: 'web', 'redomq-amqp-key': 'customer', 'redomq-amqp-time': 1_700_000_000_123 },
    });
  });

  test.concurrent("a native client's message is read without an id or a key, whatever its headers", async () => {
    await using s = await scene(url);
    const handle = await s.topic(['g']);
    const headers = {
      count: 7,
      ratio: 0.5,
      flag: true,
      nothing: null,
      bytes: Buffer.from('text'),
      list: [1, Buffer.from('two')],
      table: { at: { '!': 'timestamp', value: 5 } },
      price: { '!': 'decimal', value: { places: 2, digits: 1999 } },
    };
    s.native.publish(s.name, '0', Buffer.from('odd'), { headers, CC: 'elsewhere', timestamp: 1_700_000_000 });
    s.native.publish(s.name, '0', Buffer.alloc(0));
    await s.native.waitForConfirms();
    await using member = await join(handle, 'g');
    expect(await member.ids(2)).toEqual([undefined, undefined]);
    const [odd, bare] = member.records;
    expect(odd).toMatchObject({ key: undefined, timestamp: 1_700_000_000_000, body: Buffer.from('odd') });
    expect(odd.properties).toEqual({
      count: '7',
      ratio: '0.5',
      flag: 'true',
      nothing: '',
      bytes: 'text',
      list: '[1,"two"]',
      table: '{"at":5}',
      price: '19.99',
    });
    expect(bare).toMatchObject({ key: undefined, properties: undefined, body: Buffer.alloc(0) });
  });

  test.concurrent("a native client's message with a routing key that is no partition is refused", async () => {
    await using s = await scene(url);
    await s.topic(['g']);
    s.native.publish(s.name, 'orders.created', Buffer.from('x'));
    await expect(s.native.waitForConfirms()).rejects.toThrow('nacked');
  });

  test.concurrent('any record comes back as it was sent', async () => {
    await using s = await scene(url);
    const handle = await s.topic(['g'], { partitions: 1 });
    const text = (minLength) => fc.string({ unit: 'binary', minLength, maxLength: 60, size: 'max' });
    const name = fc.oneof(text(1), fc.constantFrom('__proto__', 'constructor', '!', 'x-custom', 'redomq-key'));
    // Around one and two whole frames.
    const length = fc.oneof(fc.nat(300), fc.constantFrom(0, 131_063, 131_064, 131_065, 262_128, 262_129));
    const arbitrary = fc.record({
      id: text(1),
      key: fc.option(text(1), { nil: undefined }),
      timestamp: fc.integer({ min: 0, max: 2 ** 45 }),
      body: fc.tuple(length, text(1)).map(([size, fill]) => Buffer.alloc(size, fill)),
      properties: fc.option(fc.array(fc.tuple(name, text(0)), { minLength: 1 }).map(Object.fromEntries), {
        nil: undefined,
      }),
    });
    const sent = await fc.sample(arbitrary, { seed: 1, numRuns: 150 });
    await store(handle, ...sent.map((fields) => ({ ...fields, partition: 0 })));
    await using member = await join(handle, 'g');
    await member.ids(sent.length);
    const comparable = ({ id, key, timestamp, body, properties }) => [
      [id, key, timestamp, body.toString('base64')],
      new Map(Object.entries(properties ?? {})),
    ];
    expect(member.records.map(comparable)).toEqual(sent.map(comparable));
  });
}

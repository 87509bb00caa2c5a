import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { toHalfMessage, toMessage, toRecord } from '../message.ts';
import { decodeStored, encodeBatch } from './codec.ts';

const runs = { seed: 1, numRuns: 100 };
const odd = fc.constantFrom(' ', '\x01', 'a\x02b', '\x85', '__proto__', 'KEYS', 'redomq-keyless-1', 'redomq-rocketmq1');
const text = (minLength: number) => fc.oneof(fc.string({ unit: 'binary', minLength, maxLength: 40, size: 'max' }), odd);
const record = fc.record({
  id: text(1),
  key: fc.option(text(1), { nil: undefined }),
  timestamp: fc.integer({ min: 0, max: 2 ** 43 }),
  body: fc.uint8Array({ maxLength: 50 }),
  properties: fc.option(fc.array(fc.tuple(text(1), text(0)), { minLength: 1, maxLength: 3 }).map(Object.fromEntries), {
    nil: undefined,
  }),
});
const layout = fc.record({ v6: fc.nat(3), longTopic: fc.boolean() });
const comparable = ({ id, key, timestamp, body, properties }) => [
  [id, key, timestamp, Buffer.from(body).toString('hex')],
  properties && new Map(Object.entries(properties)),
];

/** What a broker's log makes of a batch. */
function store(batch: Buffer, bornTime: number, { v6, longTopic }) {
  const stored = [];
  for (let at = 0; at < batch.length; at += batch.readInt32BE(at)) {
    const bodyEnd = at + 20 + batch.readInt32BE(at + 16);
    const head = Buffer.alloc(84 + (v6 & 1 ? 12 : 0) + (v6 & 2 ? 12 : 0));
    const topic = Buffer.from(longTopic ? '\0\x01t' : '\x01t');
    const end = at + batch.readInt32BE(at);
    const message = Buffer.concat([head, batch.subarray(at + 16, bodyEnd), topic, batch.subarray(bodyEnd, end)]);
    message.writeInt32BE(message.length, 0);
    message.writeInt32BE(longTopic ? -626843477 : -626843481, 4);
    message.writeBigInt64BE(BigInt(2 ** 40 + stored.length), 20);
    message.writeInt32BE(v6 << 4, 36);
    message.writeBigInt64BE(BigInt(bornTime), 40);
    stored.push(message);
  }
  return Buffer.concat(stored);
}

test('any records come back as they were sent', async () => {
  const holds = fc.property(fc.array(record, { minLength: 1, maxLength: 4 }), layout, (records, how) => {
    const bornTime = records[0].timestamp;
    const read = decodeStored(store(encodeBatch(records.map((each) => toMessage(each, bornTime))), bornTime, how));
    expect(read.map((message) => comparable(toRecord(message, 0)))).toEqual(records.map(comparable));
    expect(read.map(({ offset }) => offset - 2 ** 40)).toEqual([...records.keys()]);
  });
  await fc.assert(holds, runs);
});

test('a message holds nothing that the proxy refuses or the broker drops', async () => {
  const holds = fc.property(record, fc.boolean(), (sent, half) => {
    const message = half ? toHalfMessage(sent, { commit: true }) : toMessage(sent, 0);
    expect([message.id, message.messageGroup ?? 'none'].filter((each) => each.trim() === '')).toEqual([]);
    expect([message.id, message.messageGroup, message.properties].join()).not.toMatch(/\p{Cc}/u);
    expect(message.properties.flat()).not.toContain('');
    expect(Buffer.byteLength(message.messageGroup ?? '')).toBeLessThan(half ? 1 : 64);
    expect(message.body.length).toBeGreaterThan(0);
    expect(comparable(toRecord(message, 0))).toEqual(comparable(sent));
  });
  await fc.assert(holds, runs);
});

test('damaged messages are read or refused with a RangeError', async () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 8, size: 'max' });
  const outcomes = new Set();
  const holds = fc.property(
    fc.array(record, { minLength: 1, maxLength: 3 }),
    layout,
    damage,
    fc.nat(3),
    (records, how, edits, cut) => {
      const bytes = store(encodeBatch(records.map((each) => toMessage(each, 0))), 0, how);
      for (const [at, byte] of edits) bytes[at % bytes.length] = byte;
      try {
        const read = decodeStored(bytes.subarray(0, bytes.length - (cut >> 1))).map((message) =>
          toRecord({ ...message, compressed: false }, 0),
        );
        outcomes.add(
          read.length <= records.length &&
            read.every(({ id, timestamp }) => id !== undefined && Number.isFinite(timestamp)),
        );
      } catch (error) {
        outcomes.add(error.name);
      }
    },
  );
  await fc.assert(holds, { ...runs, numRuns: 500 });
  expect(outcomes).toEqual(new Set([true, 'RangeError']));
});

test('a size of zero does not loop', () => {
  const bytes = store(encodeBatch([{ id: 'a', body: Buffer.from('b'), properties: [] }]), 0, { v6: 0 });
  bytes.writeInt32BE(0, 0);
  expect(() => decodeStored(bytes)).toThrow(/damaged/);
});

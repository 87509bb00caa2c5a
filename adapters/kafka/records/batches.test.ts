import { crc32c } from 'node:zlib';
import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import * as lz4 from 'lz4-napi';
import * as snappy from 'snappy';
import { decompressor } from './compression.ts';
import { at, BATCH_HEADER } from './layout.ts';
import { readBatch } from './read-batch.ts';
import { splitBatches } from './split-batches.ts';
import { writeBatch } from './write-batch.ts';

const decompress = decompressor(snappy, lz4);
const stamp = { producerId: 7n, epoch: 0, sequence: 0 };
const text = (minLength: number) => fc.string({ unit: 'binary', minLength, maxLength: 60 });
const name = fc.oneof(text(1), fc.constantFrom('constructor', '__proto__', 'redomq-ie'));
const record = fc.record({
  id: text(1),
  key: fc.option(text(1), { nil: undefined }),
  timestamp: fc.integer({ min: 0, max: 2 ** 43 }),
  body: fc.option(fc.uint8Array({ maxLength: 300, size: 'max' })),
  properties: fc.option(fc.array(fc.tuple(name, text(0)), { minLength: 1 }).map(Object.fromEntries), {
    nil: undefined,
  }),
});
const records = fc.array(record, { minLength: 1, maxLength: 70, size: 'max' });

const comparable = ({ id, key, timestamp, body, properties }) => [
  [id, key, timestamp, body && Buffer.from(body).toString('hex')],
  properties && Object.entries(properties),
];

function resealed(batch: Buffer) {
  batch.writeUInt32BE(crc32c(batch.subarray(at.attributes)), at.crc);
  return batch;
}

test('records come back as they were written, from any offset', async () => {
  const holds = fc.property(records, fc.nat(5), (written, from) => {
    const read = readBatch(writeBatch(written, stamp), 0, from, decompress);
    expect(read.map(comparable)).toEqual(written.slice(from).map(comparable));
    expect(read.map(({ receipt }) => receipt)).toEqual(read.map((_, index) => from + index + 1));
  });
  await fc.assert(holds, { seed: 1, numRuns: 60 });
});

test('a fetch that is cut anywhere yields its whole batches', () => {
  const batch = writeBatch([{ id: 'a', timestamp: 1, body: Buffer.from('body') }], stamp);
  const fetched = Buffer.concat([batch, batch, batch]);
  for (let length = 0; length <= fetched.length; length++) {
    expect(splitBatches(fetched.subarray(0, length), [])).toHaveLength(Math.floor(length / batch.length));
  }
});

test('a changed byte is caught by the checksum', () => {
  const batch = writeBatch([{ id: 'a', timestamp: 1, body: Buffer.from('body') }], stamp);
  for (let index = at.crc; index < batch.length; index++) {
    const damaged = Buffer.from(batch);
    damaged[index] ^= 1;
    expect(() => readBatch(damaged, 0, 0, decompress)).toThrow('checksum');
  }
});

test('damage under a valid checksum gives an error or records that lie within the batch', async () => {
  const changes = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 6 });
  const holds = fc.property(fc.array(record, { minLength: 1, maxLength: 3 }), changes, (written, damage) => {
    const fetched = writeBatch(written, stamp);
    for (const [index, value] of damage) fetched[index % fetched.length] = value;
    let read;
    try {
      read = splitBatches(fetched, []).flatMap(({ bytes }) =>
        bytes ? readBatch(resealed(bytes), 0, 0, decompress) : [],
      );
    } catch (error) {
      return Error.isError(error) && error.name !== 'TypeError';
    }
    return read.reduce((size, { body }) => size + 1 + (body?.length ?? 0), 0) <= fetched.length;
  });
  await fc.assert(holds, { seed: 2, numRuns: 3000 });
});

test('the bare Snappy block of librdkafka is read', () => {
  const plain = writeBatch([{ id: 'a', timestamp: 1, body: Buffer.from('x'.repeat(500)) }], stamp);
  const batch = Buffer.concat([plain.subarray(0, BATCH_HEADER), snappy.compressSync(plain.subarray(BATCH_HEADER))]);
  batch.writeInt16BE(2, at.attributes);
  expect(readBatch(resealed(batch), 0, 0, decompress)[0].body.toString()).toBe('x'.repeat(500));
});

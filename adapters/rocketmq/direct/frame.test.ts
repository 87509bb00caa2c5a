import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { encodeHead, FrameReader, parseLooseBody } from './frame.ts';

const runs = { seed: 1, numRuns: 100 };
const text = fc.string({ unit: 'binary', maxLength: 20 });
const frame = fc.record({
  code: fc.nat(300_000),
  opaque: fc.nat(),
  fields: fc.dictionary(fc.constantFrom('a', 'topic', 'é'), text, { noNullPrototype: true, maxKeys: 3 }),
  body: fc.uint8Array({ maxLength: 60, size: 'max' }).map((bytes) => Buffer.from(bytes)),
});
const encode = ({ code, opaque, fields, body }) => Buffer.concat([encodeHead(code, opaque, fields, body.length), body]);
const sized = (bytes: number, value: string) => {
  const length = Buffer.alloc(bytes);
  length.writeUIntBE(Buffer.byteLength(value), 0, bytes);
  return Buffer.concat([length, Buffer.from(value)]);
};

test('frames come out whole however the stream is cut', async () => {
  const holds = fc.property(
    fc.array(frame, { maxLength: 4 }),
    fc.array(fc.integer({ min: 1, max: 150 }), { minLength: 1 }),
    (frames, cuts) => {
      const stream = Buffer.concat(frames.map(encode));
      const reader = new FrameReader();
      const read = [];
      for (let at = 0, n = 0; at < stream.length;)
        read.push(...reader.read(stream.subarray(at, (at += cuts[n++ % cuts.length]))));
      expect(read).toEqual(frames.map((each) => ({ ...each, isReply: false, remark: '' })));
    },
  );
  await fc.assert(holds, runs);
});

test('a binary header is read like a JSON one', () => {
  const fields = Buffer.concat([sized(2, 'offset'), sized(4, '42')]);
  const fixed = Buffer.from('0011 00 019d 00000007 00000001'.replaceAll(' ', ''), 'hex');
  const header = Buffer.concat([fixed, sized(4, 'né'), Buffer.from([0, 0, 0, fields.length]), fields]);
  const bytes = Buffer.concat([
    Buffer.from([0, 0, 0, header.length + 6, 1, 0, 0, header.length]),
    header,
    Buffer.from('hi'),
  ]);
  expect([...new FrameReader().read(bytes)]).toEqual([
    { code: 17, opaque: 7, isReply: true, remark: 'né', fields: { offset: '42' }, body: Buffer.from('hi') },
  ]);
});

test('a damaged stream gives well-formed frames or an error, and never holds more than it was given', async () => {
  const damage = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 4 });
  let refused = 0;
  const holds = fc.property(
    fc.array(frame, { minLength: 1, maxLength: 2 }),
    damage,
    fc.boolean(),
    (frames, edits, binary) => {
      const stream = Buffer.concat(frames.map(encode));
      for (const [at, byte] of edits) stream[at % Math.min(stream.length, 120)] = byte;
      if (binary) stream[4] = 1;
      const read = [];
      try {
        for (const each of new FrameReader().read(stream)) read.push(each);
      } catch {
        refused++;
      }
      expect(read.reduce((bytes, { body }) => bytes + 8 + body.length, 0)).toBeLessThanOrEqual(stream.length);
      for (const { code, opaque, fields } of read) {
        expect([code, opaque].every(Number.isInteger)).toBe(true);
        expect(Object.values(fields).every((value) => typeof value === 'string')).toBe(true);
      }
    },
  );
  await fc.assert(holds, { ...runs, numRuns: 500 });
  expect(refused).toBeGreaterThan(250);
});

test('another protocol is refused at its first bytes', () => {
  expect(() => [...new FrameReader().read(Buffer.from('HTTP'))]).toThrow(/not in RocketMQ's remoting protocol/);
});

test('numeric keys without quotes are read, and text that looks like them is left alone', () => {
  const body = Buffer.from('{"brokerAddrs":{0:"a:1",12:"b\\",3:2"},"list":[1,2]}');
  expect(parseLooseBody({ body })).toEqual({ brokerAddrs: { 0: 'a:1', 12: 'b",3:2' }, list: [1, 2] });
});

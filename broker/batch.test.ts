import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { decodeBatch, encodeBatch, joinBatches } from './batch.ts';

const text = fc.oneof(fc.string(), fc.string({ unit: 'binary' }));
const record = fc.record({
  id: text,
  key: fc.option(text, { nil: undefined }),
  timestamp: fc.maxSafeInteger(),
  body: fc.option(fc.uint8Array()),
  properties: fc.option(fc.dictionary(fc.oneof(text, fc.constant('__proto__')), text), { nil: undefined }),
});

const plain = ({ id, key, timestamp, body, properties }) => ({
  id,
  key,
  timestamp,
  body: body && [...body],
  properties: JSON.stringify(properties),
});

test('joined batches give back their records from any offset, whatever the sender does to its own afterwards', async () => {
  await fc.assert(
    fc.property(fc.array(fc.array(record)), fc.nat(), fc.nat(20), (groups, base, skip) => {
      const expected = groups.flat().map(plain).slice(skip);
      const batches = groups.map(encodeBatch);
      for (const { body, properties } of groups.flat()) {
        body?.fill(7);
        if (properties) properties.added = 'later';
      }
      const decoded = decodeBatch({ ...joinBatches(batches), base }, base + skip);
      expect(decoded.map(plain)).toEqual(expected);
      expect(decoded.map(({ receipt }) => receipt)).toEqual(expected.map((_, index) => base + skip + index));
    }),
    { seed: 1, numRuns: 200 },
  );
});

import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { aliasOf, groupIdOf, libraryNameOf, nativeNamesOf, parseGroupId } from './names.ts';

const name = fc.stringMatching(/^[a9][ab._-]{0,6}$/);
const long = name.map((end) => `redomq.${'x'.repeat(300)}${end}`);
const asKafkaComparesIt = (native: string) => native.replaceAll('.', '_');

test('format 1 is fixed', () => {
  expect(nativeNamesOf('orders')).toEqual(['orders']);
  expect(nativeNamesOf('a.b')).toEqual(['a.b', '_a.b-2e7336dc8eba87ef472df568']);
  expect(groupIdOf('orders', 'billing')).toBe('orders:billing');
});

test('an alias is a legal name that collides with no name of another topic', async () => {
  const any = fc.oneof(name, long);
  const holds = fc.property(any, any, (one, other) => {
    fc.pre(one !== other);
    expect(aliasOf(one)).toMatch(/^[\w.-]{1,249}$/);
    expect(nativeNamesOf(other).map(asKafkaComparesIt)).not.toContain(asKafkaComparesIt(aliasOf(one)));
  });
  await fc.assert(holds, { seed: 1, numRuns: 1000 });
});

test('names can be read back', async () => {
  const holds = fc.property(name, name, (topic, group) => {
    for (const native of nativeNamesOf(topic)) expect(libraryNameOf(native)).toBe(topic);
    expect(parseGroupId(groupIdOf(topic, group))).toEqual({ topic, group });
  });
  await fc.assert(holds, { seed: 2 });
});

test('what the library did not name is left alone', () => {
  expect(['__consumer_offsets', '_schemas'].map(libraryNameOf)).toEqual([undefined, undefined]);
  expect(['billing', 'a:b:c', ':b', 'a b:c'].filter(parseGroupId)).toEqual([]);
});

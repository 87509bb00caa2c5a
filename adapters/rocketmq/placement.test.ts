import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { formatLayout, parseLayout, spread } from './direct/layout.ts';
import { nativeGroup, nativeTopic, qualify, unescape } from './names.ts';
import { keylessGroups, messageGroupOf, queueOf } from './placement.ts';
import { queuesOf } from './transport.ts';

const runs = { seed: 1, numRuns: 100 };
const name = fc.oneof(
  fc.stringMatching(/^[aB0][aB0._-]{0,20}$/),
  fc.constantFrom('TBW102', 'rmq_sys_a', 'CID_RMQ_SYS_a'),
);

test('format 1 of names and long keys stays as it is', () => {
  expect(['orders', 'shop.orders', 'TBW102'].map(nativeTopic)).toEqual(['orders', 'shop%orders', '|TBW102']);
  expect(nativeGroup('shop.orders', 'billing')).toBe('shop%orders|billing');
  expect(messageGroupOf('k'.repeat(63))).toBe('k'.repeat(63));
  expect(messageGroupOf('k'.repeat(64))).toBe('redomq-2519b49bcf69feac270ac3c8631539e8');
});

test('names are ones that RocketMQ takes, and no two share one', async () => {
  const holds = fc.property(name, name, (topic, group) => {
    expect(unescape(nativeTopic(topic))).toBe(topic);
    expect(unescape(nativeGroup(topic, group))).toBe(qualify(topic, group));
    const long = topic.padEnd(200, '.');
    expect(nativeTopic(long)).toMatch(/^[%|\w-]{127}$/);
    expect(nativeGroup(long, group)).toMatch(/^[%|\w-]{120}$/);
    expect(nativeGroup(long, group)).not.toBe(nativeGroup(long, `${group}a`));
  });
  await fc.assert(holds, runs);
});

test('each keyless group lands in its own partition', () => {
  for (const partitions of [1, 3, 8, 500]) {
    expect(keylessGroups(partitions).map((group) => queueOf(group, partitions))).toEqual([...Array(partitions).keys()]);
  }
});

test('partitions are spread evenly, and numbered by broker name and queue in whatever order they are listed', async () => {
  const brokers = fc.uniqueArray(fc.stringMatching(/^[a-zA-Z-]{1,4}$/), { minLength: 1 });
  const holds = fc.property(brokers, fc.integer({ min: 1, max: 40 }), (names, partitions) => {
    const layout = spread(new Map(names.map((broker) => [broker, 0])), partitions);
    expect(Math.max(...layout.values()) - Math.min(...layout.values())).toBeLessThanOrEqual(1);
    expect(queuesOf(layout)).toHaveLength(partitions);
    expect(queuesOf(new Map([...parseLayout(formatLayout(layout))].reverse()))).toEqual(queuesOf(layout));
  });
  await fc.assert(holds, runs);
  expect(queuesOf(parseLayout('b:1;a:2')).map(({ broker, id }) => broker + id)).toEqual(['a0', 'a1', 'b0']);
});

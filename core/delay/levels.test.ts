import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { limits } from '../limits.ts';
import { own } from '../own-properties.ts';
import { holds, levelOf, waiting, waypointIn } from './levels.ts';

const settings = { seed: 1, numRuns: 200 };
const sentAt = fc.integer({ min: 1.7e12, max: 4e12 });
const delay = fc.oneof(
  fc.integer({ min: 1, max: 10_000 }),
  fc.integer({ min: 1, max: limits.delay }),
  fc.tuple(fc.constantFrom(...holds.slice(1)), fc.integer({ min: -1, max: 1 })).map(([hold, beside]) => hold + beside),
);

/** The stays of one message, as a mover would pass it from each to the next. */
function wayOf(from, due, key = 'k', id = 'id') {
  const stays: any[] = [];
  for (let until = from; until < due;) {
    const record = waiting({ id, body: null, properties: {} }, key, until, due);
    const waypoint = waypointIn(record.properties);
    stays.push({ ...waypoint, lane: record.key, level: levelOf(record.key!), length: waypoint.until - until });
    until = waypoint.until;
  }
  return stays;
}

test("a message's stays add up to its delay, and each is its level's hold but for the last half second", async () => {
  const property = fc.property(sentAt, delay, (from, wait) => {
    const stays = wayOf(from, from + wait);
    expect(stays.reduce((sum, { length }) => sum + length, 0)).toBe(wait);
    expect(stays.at(-1).until).toBe(from + wait);
    const isRight = ({ level, length }, index) =>
      level > 0 ? length === holds[level] : length > 0 && length < 500 && index === stays.length - 1;
    expect(stays.every(isRight)).toBe(true);
  });
  await fc.assert(property, settings);
});

test("no stay comes near the shortest retention of a broker, RocketMQ's 72 hours", () => {
  expect(Math.max(...holds)).toBeLessThan(24 * 3_600_000);
});

test('two messages of one key with equal delays pass through the same lanes in the order of their sends', async () => {
  const property = fc.property(sentAt, fc.nat(5000), delay, (from, gap, wait) => {
    const first = wayOf(from, from + wait, 'k', 'one');
    const second = wayOf(from + gap, from + gap + wait, 'k', 'another');
    expect(second.map(({ lane, until }) => `${lane} ${until - gap}`)).toEqual(
      first.map(({ lane, until }) => `${lane} ${until}`),
    );
  });
  await fc.assert(property, settings);
});

test('any key survives the wait, in a property without control characters', async () => {
  const property = fc.property(fc.string({ unit: 'binary', minLength: 1 }), (key) => {
    const { properties } = waiting({ id: 'id', body: null, properties: {} }, key, 0, 1);
    expect(waypointIn(properties).key).toBe(key);
    expect(properties![own.delay]).not.toMatch(/\p{Cc}/u);
  });
  await fc.assert(property, settings);
});

test('whatever else another client writes there counts as due', async () => {
  const property = fc.property(fc.oneof(fc.json(), fc.string()), (text) => {
    expect(waypointIn({ [own.delay]: text })).toEqual({ key: undefined, due: 0, until: 0 });
  });
  await fc.assert(property, settings);
});

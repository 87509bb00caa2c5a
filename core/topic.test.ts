import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { deadLetters } from './own-topics.ts';
import { topic } from './topic.ts';

test('no two pairs of topic and group share a dead-letter topic', async () => {
  const name = fc.stringMatching(/^[ad][ad._]{0,3}$/);
  const pairs = new Map(
    (await fc.sample(fc.tuple(name, name), { seed: 1, numRuns: 5000 })).map((pair) => [pair.join(' '), pair]),
  );
  const names = new Set(pairs.values().map(([source, group]) => deadLetters(topic(source), group).name));
  expect(names.size).toBe(pairs.size);
});

test('the name of a dead-letter topic is part of the stored format', () => {
  expect(deadLetters(topic('orders.eu'), 'bill_ing.v2').name).toBe('redomq.dead.orders.eu.bill__ing_dv2');
});

import { expect, test } from '@jest/globals';
import { judge } from './results.ts';
import { rows } from './rows.ts';

const entry = (contender, ...values) => ({
  contender,
  samples: values.map((value) => ({ rate: value, p50: value, memory: value })),
});
const entries = [entry('redomq', 900, 60, 5), entry('kafkajs', 4, 6), entry('NestJS', 10)];
const against = ['kafkajs', 'NestJS'];

test.each([
  [{ metric: 'rate', against, goal: 6 }, 'NestJS', 6, 'met'],
  [{ metric: 'rate', against, goal: 10, floor: 5 }, 'NestJS', 6, 'above the floor'],
  [{ metric: 'rate', against, goal: 10 }, 'NestJS', 6, 'missed'],
  [{ metric: 'p50', against, goal: 1.2 }, 'kafkajs', 12, 'missed'],
  [{ metric: 'memory', against: [], goal: 200 }, undefined, 60, 'met'],
])('%j is judged on medians, against the best rival', (target, rival, value, outcome) => {
  expect(judge({ of: 'redomq', ...target }, entries)).toMatchObject({ rival, value, outcome });
});

test('a failed rival meets no target for redomq', () => {
  const failed = entries.with(2, { ...entries[2], failure: 'Only 9 of 10 messages arrived.' });
  expect(judge({ of: 'redomq', metric: 'rate', against, goal: 1 }, failed).outcome).toBe('not measured');
});

test('every target names contenders of its own row', () => {
  for (const { messages, targets } of rows) {
    const named = targets.flatMap((target) => [target.of, ...target.against]);
    expect(Object.keys(messages)).toEqual(expect.arrayContaining(named));
  }
});

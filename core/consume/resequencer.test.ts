import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import * as fc from 'fast-check';
import { own } from '../own-properties.ts';
import { Job } from './job.ts';
import { Resequencer } from './resequencer.ts';

const wait = 1000;
const arrival = fc.record({ key: fc.constantFrom('a', 'b'), sequence: fc.integer({ min: 1, max: 12 }) });

beforeAll(() => void jest.useFakeTimers());
afterAll(() => void jest.useRealTimers());

function setUp(next?) {
  const added: any[] = [];
  const emitted: any[] = [];
  const reports: string[] = [];
  const resequencer = new Resequencer(
    { wait, first: 1, next },
    { emit: (job) => emitted.push(job), dispatch() {}, isBlind: () => false, report: ({ code }) => reports.push(code) },
  );
  const add = ({ key, sequence }) => {
    const record: any = { key, sequence, properties: { [own.sequence]: String(sequence) } };
    added.push(new Job(record, undefined as any, undefined as any));
    resequencer.add(added.at(-1));
  };
  const numbers = (key, isWanted = (job) => !job.fate) =>
    emitted.filter((job) => job.record.key === key && isWanted(job)).map(({ record }) => record.sequence);
  return { resequencer, add, added, emitted, reports, numbers };
}

const upTo = (last) => Array.from({ length: last }, (_, index) => index + 1);

test('in any order and with any repeats, a whole sequence runs once, in order, with no wait', async () => {
  const shuffled = fc.shuffledSubarray(upTo(12), { minLength: 12 });
  const property = fc.property(shuffled, fc.array(fc.tuple(fc.nat(12), fc.nat(11))), (order, repeats) => {
    const { add, reports, numbers } = setUp();
    const arrivals = repeats.reduce((all, [at, index]) => all.toSpliced(at, 0, order[index]), order);
    for (const sequence of arrivals) add({ key: 'a', sequence });
    expect([numbers('a'), reports, jest.getTimerCount()]).toEqual([upTo(12), [], 0]);
  });
  await fc.assert(property, { seed: 1 });
});

test('through gaps and new leases, numbers only rise, and each runs or is dead-lettered as late', async () => {
  const step = fc.oneof({ weight: 5, arbitrary: arrival }, fc.nat(1500), fc.constant('new lease'));
  const property = fc.asyncProperty(fc.array(step, { size: 'medium' }), fc.boolean(), async (steps, hasRecords) => {
    const lastRun = (key) => numbers(key).at(-1);
    const { resequencer, add, added, emitted, numbers } = setUp(
      hasRecords ? (key) => lastRun(key) && lastRun(key) + 1 : undefined,
    );
    for (const each of steps) {
      if (typeof each === 'object') add(each);
      else if (typeof each === 'number') jest.advanceTimersByTime(each);
      else if (emitted.length === added.length) resequencer.renew();
      await Promise.resolve();
    }
    jest.advanceTimersByTime(12 * wait);
    expect([emitted.length, new Set(emitted).size, jest.getTimerCount()]).toEqual([added.length, added.length, 0]);
    for (const key of ['a', 'b']) {
      const ran = numbers(key);
      const late = numbers(key, ({ fate }) => fate?.reason === 'late');
      expect(ran).toEqual([...new Set(ran)].sort((a, b) => a - b));
      expect(new Set([...ran, ...late])).toEqual(new Set(numbers(key, () => true)));
      expect(late.filter((number) => ran.includes(number))).toEqual([]);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test('each gap is reported once, and not before its wait has passed', async () => {
  const property = fc.property(fc.subarray(upTo(12).slice(1)), (later) => {
    const { add, reports, numbers } = setUp();
    const present = [1, ...later];
    for (const sequence of present) add({ key: 'a', sequence });
    jest.advanceTimersByTime(wait - 1);
    expect(reports).toEqual([]);
    jest.advanceTimersByTime(12 * wait);
    const gaps = later.filter((number) => !present.includes(number - 1));
    expect([numbers('a'), reports]).toEqual([present, gaps.map(() => 'SEQUENCE_GAP')]);
  });
  await fc.assert(property, { seed: 1 });
});

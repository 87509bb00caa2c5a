import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { Stamps } from './stamps.ts';

const batchOf = (length: number) => Array.from({ length }, () => ({}));

test('two different batches never share a stamp, and a resend keeps its own', async () => {
  const step = fc.record({ next: fc.constantFrom('new', 'same', 'shorter', 'longer'), fails: fc.boolean() });
  const holds = fc.property(fc.array(step, { maxLength: 40 }), (steps) => {
    const stamps = new Stamps('here', 7n);
    const seen = new Set<string>();
    let failed;
    for (const { next, fails } of steps) {
      const old = failed?.records ?? batchOf(3);
      const choices = { new: batchOf(3), same: [...old], shorter: old.slice(0, -1), longer: [...old, {}] };
      const records = choices[next].length > 0 ? choices[next] : batchOf(3);
      const stamp = stamps.take(records);
      if (failed && next === 'same') expect(stamp).toEqual(failed.stamp);
      else expect(seen).not.toContain(`${stamp.epoch} ${stamp.sequence}`);
      seen.add(`${stamp.epoch} ${stamp.sequence}`);
      if (fails) stamps.failed(records, stamp);
      failed = fails ? { records, stamp } : undefined;
    }
  });
  await fc.assert(holds, { seed: 1, numRuns: 500 });
});

test('a stamp is not carried to another cluster, topic or partition', () => {
  const [here, records] = [new Stamps('here', 7n), batchOf(2)];
  here.failed(records, here.take(records));
  expect(new Stamps('there', 8n).take(records).producerId).toBe(8n);
});

test('sequence and epoch stay within their fields', () => {
  const stamps = new Stamps('here', 7n);
  const huge = Object.assign([{}], { length: 2 ** 30 });
  expect([stamps.take(huge), stamps.take(huge)]).toMatchObject([
    { epoch: 0, sequence: 0 },
    { epoch: 1, sequence: 0 },
  ]);
  let last;
  while (!stamps.spent) stamps.rejected((last = stamps.take(batchOf(1))));
  expect(last.epoch).toBe(2 ** 15 - 2);
});

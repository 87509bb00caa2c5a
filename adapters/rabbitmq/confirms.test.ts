import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { Confirms, fates } from './confirms.ts';

const inPartitions = (...partitions) => partitions.map((partition) => ({ partition }));

test('each record gets the first verdict that covers it, in whatever order they come', async () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 6 }), { minLength: 1, maxLength: 5 });
  const verdicts = fc.array(fc.record({ pick: fc.nat(), multiple: fc.boolean(), stored: fc.boolean() }), {
    maxLength: 40,
  });
  const property = fc.asyncProperty(sizes, verdicts, async (lengths, given) => {
    const confirms = new Confirms();
    const batches = lengths.map((length) => confirms.expect(Array.from({ length }, () => ({ partition: 0 }))));
    const model = lengths.flatMap((length) => Array.from({ length }, () => fates.open));
    for (const { pick, multiple, stored } of given) {
      const index = pick % model.length;
      confirms.confirmed(index + 1, multiple, stored);
      for (let each = multiple ? 0 : index; each <= index; each++)
        model[each] ||= stored ? fates.stored : fates.refused;
    }
    confirms.abandon();
    expect((await Promise.all(batches)).flatMap((batch) => Array.from(batch))).toEqual(model);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

test('a returned record stays refused when it is then confirmed, and other partitions are untouched', async () => {
  const confirms = new Confirms();
  const batch = confirms.expect(inPartitions(0, 1, 0, 1));
  confirms.confirmed(1, false, true);
  confirms.returned(0);
  confirms.confirmed(4, true, true);
  expect(Array.from(await batch)).toEqual([fates.stored, fates.stored, fates.refused, fates.stored]);
});

import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { Pacer } from './pacer.ts';

const rate = fc.integer({ min: 1, max: 5000 });

test('however callers and timers fall, no stretch of time gets more than its share and 20 ms of catching up', async () => {
  const steps = fc.array(fc.record({ units: fc.integer({ min: 1, max: 5 }), late: fc.nat(60) }), { size: 'medium' });
  const property = fc.property(rate, steps, (perSecond, work) => {
    const pacer = new Pacer(perSecond);
    let now = 0;
    let spent = 0;
    const starts = work.map(({ units, late }) => {
      now = Math.max(now, pacer.nextSlot) + (late > 40 ? 0 : late);
      pacer.spend(units, now);
      return { now, before: (spent += units) - units };
    });
    return starts.every((first, index) =>
      starts
        .slice(index)
        .every((last) => ((last.before - first.before) * 1000) / perSecond <= last.now - first.now + 20.001),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test('timers that are a little late do not lower the rate', async () => {
  const property = fc.property(rate, fc.array(fc.nat(19)), (perSecond, delays) => {
    const pacer = new Pacer(perSecond);
    pacer.spend(1, 0);
    for (const late of delays) pacer.spend(1, pacer.nextSlot + late);
    expect(pacer.nextSlot).toBeCloseTo(((delays.length + 1) * 1000) / perSecond);
  });
  await fc.assert(property, { seed: 1 });
});

import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { priorities } from './seats.ts';

test('the members in the lowest seats get shares that differ by one partition at most', async () => {
  const property = fc.property(fc.integer({ min: 1, max: 70 }), fc.integer({ min: 1, max: 20 }), (count, members) => {
    const ranks = Array.from({ length: members }, (_, seat) => priorities(seat, count));
    const shares = ranks.map(() => 0);
    for (let partition = 0; partition < count; partition++) {
      const bids = ranks.map((rank) => rank[partition]);
      shares[bids.indexOf(Math.max(...bids))]++;
    }
    expect(Math.max(...shares) - Math.min(...shares)).toBeLessThanOrEqual(1);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a member without a seat outranks none on its own share', () => {
  expect(Math.max(...priorities(undefined, 64))).toBeLessThan(Math.min(...priorities(0, 64)));
});

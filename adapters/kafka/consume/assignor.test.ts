import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { assign } from './assignor.ts';

const sorted = (partitions: number[]) => partitions.toSorted((a, b) => a - b);

/** Any number of members, with each partition held by one of them or by nobody. */
const groups = fc
  .record({ members: fc.integer({ min: 1, max: 12 }), holders: fc.array(fc.nat(14), { minLength: 1, maxLength: 40 }) })
  .map(({ members, holders }) => ({
    partitions: holders.length,
    claims: Array.from({ length: members }, (_, member) => ({
      memberId: `m${member}`,
      holds: [...holders.keys()].filter((partition) => holders[partition] === member),
    })),
  }));

test('a partition is never given to one member while another holds it, nor to two', async () => {
  const holds = fc.property(groups, ({ partitions, claims }) => {
    const given = assign(partitions, claims);
    const inUse = claims.flatMap((claim) => [...new Set([...claim.holds, ...given.get(claim.memberId)!])]);
    expect(new Set(inUse).size).toBe(inUse.length);
  });
  await fc.assert(holds, { seed: 1, numRuns: 500 });
});

test('the second round shares all partitions evenly, takes nothing away, and is final', async () => {
  const holds = fc.property(groups, ({ partitions, claims }) => {
    const after = (given: Map<string, number[]>) => [...given].map(([memberId, kept]) => ({ memberId, holds: kept }));
    const first = assign(partitions, claims);
    const second = assign(partitions, after(first));
    const counts = [...second.values()].map(({ length }) => length);
    expect(sorted([...second.values()].flat())).toEqual([...Array(partitions).keys()]);
    expect(Math.max(...counts) - Math.min(...counts)).toBeLessThanOrEqual(1);
    for (const [member, kept] of first) expect(second.get(member)).toEqual(expect.arrayContaining(kept));
    expect(assign(partitions, after(second))).toEqual(second);
  });
  await fc.assert(holds, { seed: 2, numRuns: 500 });
});

test('a member keeps the partitions that it lists first', () => {
  const claims = [
    { memberId: 'old', holds: [3, 1, 0, 2] },
    { memberId: 'new', holds: [] },
  ];
  expect(Object.fromEntries(assign(4, claims))).toEqual({ old: [3, 1], new: [] });
});

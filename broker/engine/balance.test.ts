import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { balance } from './balance.ts';

const member = fc.constantFrom(...'abcdef');
const owners = fc.array(fc.option(member, { nil: undefined }), { minLength: 1, maxLength: 20, size: 'max' });
const countOf = (list, wanted) => list.filter((owner) => owner === wanted).length;

test('every partition gets an owner, shares differ by one at most, and a balance is left alone', async () => {
  await fc.assert(
    fc.property(owners, fc.uniqueArray(member, { minLength: 1 }), (before, members) => {
      const after = balance(before, members);
      const shares = members.map((one) => countOf(after, one));
      expect(shares.reduce((sum, share) => sum + share)).toBe(before.length);
      expect(Math.max(...shares) - Math.min(...shares)).toBeLessThanOrEqual(1);
      expect(balance(after, members.toReversed())).toEqual(after);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('a join moves only what the newcomer gets, and a leave only what the leaver had', async () => {
  await fc.assert(
    fc.property(owners, fc.uniqueArray(member, { minLength: 1 }), (start, members) => {
      const before = balance(start, members);
      balance(before, [...members, 'new']).forEach((owner, at) => expect([before[at], 'new']).toContain(owner));
      balance(before, members.slice(1)).forEach((owner, at) => expect([owner, members[0]]).toContain(before[at]));
    }),
    { seed: 2, numRuns: 300 },
  );
});

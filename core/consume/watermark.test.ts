import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { Watermark } from './watermark.ts';

test('stands at the end of the finished prefix, whatever the order of finishing', async () => {
  const indexes = [...Array(30).keys()];
  await fc.assert(
    fc.property(fc.shuffledSubarray(indexes), (order) => {
      const watermark = new Watermark();
      const slots = indexes.map((index) => watermark.open(`receipt ${index}`));
      const finished = new Set();
      let prefix = 0;
      for (const index of order) {
        const before = prefix;
        finished.add(index);
        while (finished.has(prefix)) prefix++;
        expect(watermark.finish(slots[index])).toBe(prefix > before);
        expect([watermark.position, watermark.span]).toEqual([prefix, indexes.length - prefix]);
        expect(watermark.lastReceipt).toBe(prefix === 0 ? undefined : `receipt ${prefix - 1}`);
      }
    }),
    { seed: 1 },
  );
});

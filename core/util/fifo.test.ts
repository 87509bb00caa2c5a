import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { Fifo } from './fifo.ts';

test('behaves like an array that is pushed and shifted, across compactions', async () => {
  const bursts = fc.array(fc.tuple(fc.nat(1500), fc.nat(1500)), { maxLength: 8 });
  await fc.assert(
    fc.property(bursts, (steps) => {
      const fifo = new Fifo<number>();
      const model: number[] = [];
      let next = 0;
      for (const [pushes, shifts] of steps) {
        for (let i = 0; i < pushes; i++) fifo.push(model[model.push(next++) - 1]);
        const taken = Array.from({ length: shifts }, () => fifo.shift());
        expect(taken.filter((item) => item !== undefined).join()).toBe(model.splice(0, shifts).join());
        expect([fifo.length, fifo.peek()]).toEqual([model.length, model[0]]);
      }
      expect(fifo.takeAll().join()).toBe(model.join());
    }),
    { seed: 1, numRuns: 50 },
  );
});

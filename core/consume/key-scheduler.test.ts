import { expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { KeyScheduler } from './key-scheduler.ts';

const step = fc.oneof(
  fc.record({ add: fc.constantFrom('a', 'b', 'c', undefined) }),
  fc.record({ release: fc.nat() }),
  fc.record({ offerAgain: fc.nat() }),
);

test('lets out exactly the oldest item of each key, and every item without one', async () => {
  await fc.assert(
    fc.property(fc.array(step, { maxLength: 80 }), (steps) => {
      const scheduler = new KeyScheduler<any>();
      const unfinished: any[] = [];
      const out: any[] = [];
      for (const [number, action] of steps.entries()) {
        if ('add' in action) {
          unfinished.push({ number, key: action.add, behind: undefined });
          scheduler.add(unfinished.at(-1));
        } else if (out.length > 0 && 'release' in action) {
          const [item] = out.splice(action.release % out.length, 1);
          unfinished.splice(unfinished.indexOf(item), 1);
          scheduler.release(item);
        } else if (out.length > 0 && 'offerAgain' in action) {
          scheduler.offerAgain(out.splice(action.offerAgain % out.length, 1)[0]);
        }
        for (let item = scheduler.take(); item; item = scheduler.take()) out.push(item);
        const due = unfinished.filter((item) => !item.key || item === unfinished.find(({ key }) => key === item.key));
        expect(out.map((item) => item.number).sort((a, b) => a - b)).toEqual(due.map((item) => item.number));
      }
    }),
    { seed: 1 },
  );
});

test('discarding lets the next wanted item of a key through', () => {
  const scheduler = new KeyScheduler<any>();
  for (const name of ['old', 'old', 'new', 'newer']) scheduler.add({ name, key: 'a', behind: undefined });
  scheduler.discard(({ name }) => name === 'old');
  expect([scheduler.take()?.name, scheduler.take()]).toEqual(['new', undefined]);
});

test('a busy key stays held while thousands of others come and go', () => {
  const scheduler = new KeyScheduler<any>();
  scheduler.add({ key: 'held', behind: undefined });
  scheduler.take();
  for (let key = 0; key < 10_000; key++) {
    scheduler.add({ key: `${key}`, behind: undefined });
    scheduler.release(scheduler.take());
  }
  scheduler.add({ key: 'held', behind: undefined });
  expect(scheduler.take()).toBeUndefined();
});

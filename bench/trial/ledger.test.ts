import { expect, test } from '@jest/globals';
import { BODY_BYTES, encode, KEYS, order, orders } from '../order.ts';
import { Ledger } from './ledger.ts';

const all = orders(0, 2 * KEYS);

function receive(arrivals: typeof all, ordered: boolean) {
  const ledger = new Ledger(all.length, ordered);
  for (const each of arrivals) if (ledger.begin(each)) ledger.finish(each);
  return ledger;
}

test('every body has the stated size', () => {
  expect([0, 42, 999_999].map((n) => encode(order(n)).length)).toEqual([BODY_BYTES, BODY_BYTES, BODY_BYTES]);
});

test('a duplicate is counted, and does not stand in for a lost message', async () => {
  const whole = receive([order(0), ...all], true);
  await whole.complete();
  expect(whole.duplicates).toBe(1);
  await expect(receive([order(0), ...all.slice(0, -1)], true).complete(1)).rejects.toThrow('Only 1999 of 2000');
});

test('a message that was never sent fails the trial', async () => {
  await expect(receive([order(all.length), ...all], false).complete()).rejects.toThrow('never sent');
});

test('disorder fails the trial only where order is promised', async () => {
  await expect(receive(all.toReversed(), false).complete()).resolves.toBeUndefined();
  await expect(receive(all.toReversed(), true).complete()).rejects.toThrow('Message 1999 began before 999');
});

test('two listeners of one key at once fail the trial', async () => {
  const ledger = new Ledger(all.length, true);
  ledger.begin(order(0));
  ledger.begin(order(KEYS));
  await expect(ledger.complete()).rejects.toThrow('Message 1000 began before 0');
});

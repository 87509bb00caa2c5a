import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';

const ending = Promise.withResolvers<void>();

test.concurrent('a test can still import after a concurrent one has ended', async () => {
  await ending.promise;
  await sleep(50);
  expect(await import('../../core/util/fifo.ts')).toHaveProperty('Fifo');
});

test.concurrent('the one that ends', async () => {
  ending.resolve();
  await expect(ending.promise).resolves.toBeUndefined();
});

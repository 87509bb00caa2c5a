import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, test } from '@jest/globals';
import { withServer } from './conformance/servers.ts';

async function run(example, url) {
  const env = { ...process.env, REDOMQ_URL: url };
  const args = ['--conditions=redomq-source', `examples/${example}.ts`];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, { env, timeout: 100_000 });
  expect(stderr).toBe('');
  return stdout;
}

function examplesOn(name, url) {
  describe(`the examples on ${name}`, () => {
    test('orders', async () => {
      const output = await run('orders', url);
      expect(output).toContain('committed after 3 runs');
      expect(output).toContain('rolled back: out of stock');
      expect(output).toContain('billed 1 time; order 99 was billed 0 times');
      // Bob's orders come last and in order, although they were placed before 4 and 5.
      const billed = [...output.matchAll(/billed \w+ for order (\d+)/g)].map(([, number]) => Number(number));
      expect(billed.slice(3)).toEqual([2, 3]);
    }, 120_000);

    test('poison-message', async () => {
      expect((await run('poison-message', url)).trim().split('\n')).toEqual([
        'account-7 is held by payment-1: Error: unknown currency CHF',
        'payment-1 is dead-lettered: skipped',
        'payment-2 is booked',
        'Dead letter payment-1 {"currency":"CHF"}: unknown currency CHF',
        'payment-1 is booked',
        'Redrove 1; 0 left.',
      ]);
    }, 120_000);

    test('backlog', async () => {
      const output = await run('backlog', url);
      expect(output).toContain('The group is 5000 behind.');
      expect(Number(/waited until (\d+)/.exec(output)?.[1])).toBeGreaterThan(0);
      expect(output).toContain('Counted 5001; the group is 0 behind.');
    }, 120_000);
  });
}

examplesOn('file:', '');
examplesOn('memory:', 'memory:');
for (const name of ['kafka', 'rabbitmq', 'rocketmq'] as const)
  await withServer(name, ({ url }) => examplesOn(name, url));

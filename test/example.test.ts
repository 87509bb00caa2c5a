import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, test } from '@jest/globals';
import { withServer } from './conformance/servers.ts';

async function runsAsPromised(url) {
  const { stdout, stderr } = await promisify(execFile)(
    process.execPath,
    ['--conditions=redomq-source', 'examples/orders.ts'],
    {
      env: { ...process.env, REDOMQ_URL: url },
    },
  );
  expect(stderr).toBe('');
  expect(stdout).toContain('committed after 3 runs');
  expect(stdout).toContain('rolled back: out of stock');
  expect(stdout).toContain('billed 1 time; order 99 was billed 0 times');
  // Bob's orders come last and in order, although they were placed before 4 and 5.
  expect([...stdout.matchAll(/billed \w+ for order (\d+)/g)].map(([, number]) => Number(number)).slice(3)).toEqual([
    2, 3,
  ]);
}

describe('the orders example', () => {
  test.each(['', 'memory:'])('runs with REDOMQ_URL=%j', (url) => runsAsPromised(url));
});

for (const name of ['kafka', 'rabbitmq', 'rocketmq'] as const) {
  await withServer(name, ({ url }) => test(`the orders example runs unchanged on ${name}`, () => runsAsPromised(url)));
}

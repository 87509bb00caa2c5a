import { execFile } from 'node:child_process';
import { mkdtempDisposable } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from '@jest/globals';

const program = fileURLToPath(new URL('programs/delayed.ts', import.meta.url));

test('a million pending delayed messages take a mover no more memory than ten thousand', async () => {
  await using folder = await mkdtempDisposable(join(tmpdir(), 'redomq-delay-'));
  const run = async (...args) => {
    const { stdout } = await promisify(execFile)(process.execPath, [
      '--expose-gc',
      program,
      `file:${folder.path}`,
      ...args,
    ]);
    return JSON.parse(stdout);
  };
  await run('fill', '10000');
  const few = await run('move');
  const filling = await run('fill', '990000');
  const many = await run('move');
  expect(many.held - few.held).toBeLessThan(10);
  expect(many.peak - few.peak).toBeLessThan(40);
  expect(filling.held).toBeLessThan(few.held + 20);
}, 180_000);

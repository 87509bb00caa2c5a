import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { liveProcesses } from './process-tree.ts';
import { Sandbox } from './sandbox.ts';

const START_DETACHED_CHILD = `
  const { pid } = require('node:child_process').spawn('sleep', ['600'], { detached: true });
  process.stdout.write(String(pid));`;

test.each([
  ['kill', (sandbox: Sandbox) => sandbox.kill()],
  ['disposal', (sandbox: Sandbox) => sandbox[Symbol.asyncDispose]()],
])('%s also ends a child that left the process group', async (_, end) => {
  await using sandbox = new Sandbox('test');
  await sandbox.start({ argv: [process.execPath, '--eval', START_DETACHED_CHILD] });
  let child: number;
  while (!(child = Number(await readFile(sandbox.logFile, 'utf8')))) await sleep(20);
  const isRunning = async () => (await liveProcesses()).some(({ pid }) => pid === child);

  expect(await isRunning()).toBe(true);
  await end(sandbox);
  expect(await isRunning()).toBe(false);
});

test('a program that does not exist is named in the error', async () => {
  await using sandbox = new Sandbox('test');
  await expect(sandbox.run('The task', { argv: ['no-such-program'] })).rejects.toThrow(
    /The task failed.*no-such-program/s,
  );
});

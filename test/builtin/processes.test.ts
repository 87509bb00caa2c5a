import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, expect, test } from '@jest/globals';
import * as fc from 'fast-check';
import { connect, topic } from '../../index.ts';
import { consumeAll, scratchFolder } from './tools.ts';

const program = (name) => fileURLToPath(new URL(`programs/${name}.ts`, import.meta.url));

// With the cache a program starts as the published JavaScript does: sooner, and without 20 MB for stripping types.
const cache = scratchFolder();
const env = { ...process.env, NODE_COMPILE_CACHE: cache.path };
afterAll(() => cache.remove());

/** Through a shell of its own, since a child's peak memory starts from that of the process that forked it. */
async function run(name, ...args) {
  const command = ['-c', '"$@"; exit', 'sh', process.execPath, program(name), ...args];
  const { stdout, stderr } = await promisify(execFile)('sh', command, { env });
  expect(stderr).toBe('');
  return stdout.trim();
}

test('kill -9 at 50 random moments loses no resolved send, breaks no order and skips no message', async () => {
  using folder = scratchFolder();
  const url = `file:${join(folder.path, 'data')}`;
  const notes = join(folder.path, 'notes');
  const delays = await fc.sample(fc.noBias(fc.nat(120)), { seed: 1, numRuns: 60 });
  for (const [round, delay] of delays.entries()) {
    // Fifty are killed while they send, and ten more as they start and recover.
    const [cue, wait] = round % 6 === 0 ? ['connecting', delay / 3] : ['sending', delay];
    const child = spawn(process.execPath, [program('churn'), url, notes, String(round), cue], {
      env,
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const exited = once(child, 'exit');
    await Promise.race([once(child.stdout, 'data'), exited]);
    await setTimeout(wait);
    child.kill('SIGKILL');
    expect(await exited).toEqual([null, 'SIGKILL']);
  }

  await using mq = await connect(url);
  const nameOf = ({ key, body }) => `${key} ${body.round} ${body.n}`;
  const stored = await consumeAll(mq, topic('events'), 'audit', nameOf);
  const unacked = await consumeAll(mq, topic('events'), 'live', nameOf);
  const lines = readFileSync(notes, 'utf8').split('\n');
  const noted = (verb) => new Set(lines.filter((line) => line.startsWith(verb)).map((line) => line.slice(verb.length)));

  expect(noted('sent ').size).toBeGreaterThan(1000);
  expect(readdirSync(join(folder.path, 'data', 'segments'))).not.toEqual([]);
  expect([...noted('sent ').difference(new Set(stored))]).toEqual([]);
  expect([...noted('handled ').union(new Set(unacked)).symmetricDifference(new Set(stored))]).toEqual([]);

  const lastOfKey = new Map();
  const outOfOrder = stored.filter((name) => {
    const [key, ...numbers] = name.split(' ');
    const [round, n] = numbers.map(Number);
    const last = lastOfKey.get(key) ?? { round: -1 };
    lastOfKey.set(key, { round, n });
    return round === last.round ? n !== last.n + 1 : round < last.round || n !== 0;
  });
  expect(outOfOrder).toEqual([]);
}, 300_000);

test('a consumer facing a million messages stays under 200 MB', async () => {
  using folder = scratchFolder();
  await run('backlog', `file:${folder.path}`, 'fill', '1000000');
  const peak = Number(await run('backlog', `file:${folder.path}`, 'drain', '1000000'));
  expect(peak).toBeGreaterThan(0);
  expect(peak).toBeLessThan(200);
}, 300_000);

test('a folder that another process holds is refused', async () => {
  using folder = scratchFolder();
  await using _holder = await connect(`file:${folder.path}`);
  await expect(run('lifetime', `file:${folder.path}`, 'producer')).rejects.toThrow(/FOLDER_LOCKED/);
});

test.each(['memory', 'file'])('on %s: only an open consumer keeps the process alive', async (scheme) => {
  using folder = scratchFolder();
  const outputs = ['consumer', 'closed consumer', 'producer'].map((role, at) =>
    run('lifetime', scheme === 'file' ? `file:${join(folder.path, String(at))}` : 'memory:', role),
  );
  expect(await Promise.all(outputs)).toEqual(['alive', '', '']);
});

// It needs prlimit.
const testOnLinux = process.platform === 'linux' ? test : test.skip;

testOnLinux('with no room a send fails clearly and consumers go on; with room again sends work', async () => {
  using folder = scratchFolder();
  const { stored, refusal } = JSON.parse(await run('full-disk', `file:${folder.path}`));
  expect(stored).toBeGreaterThan(100);
  expect(refusal).toEqual({ code: 'DISK_FAILED', stored: 'no', message: expect.stringMatching(/EFBIG.*make room/) });

  await using mq = await connect(`file:${folder.path}`);
  const numbers = (group) => consumeAll(mq, topic('events'), group, ({ body }) => body.n);
  expect(await numbers('new')).toEqual([...Array(stored + 1).keys()]);
  expect(await numbers('g')).toEqual([stored]);
});

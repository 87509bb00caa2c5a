import { spawnSync } from 'node:child_process';
import { mkdtempDisposable, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { serverNames } from '../../conformance/launcher/index.ts';

const passing = "test('passes', () => {});";

/** Runs what `npm test` runs on these test files, with no server. */
async function npmTest(files: string[], env: NodeJS.ProcessEnv = {}) {
  await using folder = await mkdtempDisposable(join(tmpdir(), 'redomq-count-'));
  for (const [index, text] of files.entries()) await writeFile(join(folder.path, `${index}.test.js`), text);
  const config = JSON.stringify({ rootDir: folder.path, transform: {}, watchman: false });
  const { stdout, status } = spawnSync(
    process.execPath,
    [join(import.meta.dirname, '../../scripts/test.ts'), '--runInBand', `--config=${config}`],
    { encoding: 'utf8', env: { ...process.env, REDOMQ_TEST_WITHOUT: [...serverNames, 'pgbouncer'].join(), ...env } },
  );
  return { stdout, status, lastLine: stdout.trimEnd().split('\n').at(-1) };
}

test('failed tests, files that do not load and failed hooks all count', async () => {
  const run = await npmTest([
    `${passing} test.skip('is skipped', () => {}); test('fails', () => { throw new Error('no'); });`,
    "require('./nowhere.js');",
    `${passing} afterAll(() => { throw new Error('no'); });`,
  ]);
  expect(run).toMatchObject({ status: 1, lastLine: '2 passed, 3 failed, 1 skipped' });
});

test('a run that dies before it reports has failed', async () => {
  const run = await npmTest(["test('dies', () => process.kill(process.pid, 'SIGKILL'));"]);
  expect(run).toMatchObject({ status: 1, lastLine: '0 passed, 1 failed' });
});

test.each([
  ['', { status: 0, lastLine: '1 passed, 0 failed' }],
  ['true', { status: 1, lastLine: '1 passed, 1 failed' }],
])('a missing prerequisite is named and left out (CI=%s)', async (CI, outcome) => {
  const seesIt = "test('sees it', () => expect(process.env.REDOMQ_TEST_WITHOUT).toContain('pgbouncer'));";
  const run = await npmTest([seesIt], { CI, PATH: '/nowhere', REDOMQ_TEST_WITHOUT: serverNames.join() });
  expect(run).toMatchObject(outcome);
  expect(run.stdout).toMatch(/the tests on pgbouncer\. pgbouncer needs .*install/);
});

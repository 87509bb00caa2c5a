import { mkdtempDisposable, readdir, readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { cached } from './cache.ts';

const temporaryCache = () => mkdtempDisposable(join(tmpdir(), 'redomq-test-'));

/** The script gets the target folder as $0. */
function fetchWith(cache: string, script: string, packages = ['tool 1']): Promise<string> {
  const command = (target: string) => ({ argv: ['sh', '-c', `mkdir -p "$0" && ${script}`, target] });
  return cached(cache, 'tool', { packages, command }, () => {});
}

test('fetches that overlap or come later share one download', async () => {
  await using cache = await temporaryCache();
  const fetch = () => fetchWith(cache.path, 'echo fetched >> "$0/../count" && sleep 0.3');
  const folders = [...(await Promise.all([fetch(), fetch(), fetch()])), await fetch()];
  expect(new Set(folders).size).toBe(1);
  expect(await readFile(join(cache.path, 'count'), 'utf8')).toBe('fetched\n');
});

test('what an interrupted download left is thrown away', async () => {
  await using cache = await temporaryCache();
  await expect(fetchWith(cache.path, 'touch "$0/torn" && kill -9 $$')).rejects.toThrow('failed (SIGKILL)');
  const files = await readdir(await fetchWith(cache.path, 'touch "$0/whole"'));
  expect(files).toContain('whole');
  expect(files).not.toContain('torn');
});

test('another version is another download', async () => {
  await using cache = await temporaryCache();
  await fetchWith(cache.path, 'touch "$0/old"');
  expect(await readdir(await fetchWith(cache.path, 'touch "$0/new"', ['tool 2']))).toContain('new');
});

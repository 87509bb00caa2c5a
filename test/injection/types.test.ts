import { spawnSync } from 'node:child_process';
import { expect, test } from '@jest/globals';

test('producers and listeners are typed by their topic', () => {
  const { status, stdout } = spawnSync('node_modules/.bin/tsc', ['-p', 'test/injection/types'], { encoding: 'utf8' });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});

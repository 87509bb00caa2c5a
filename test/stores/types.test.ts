import { spawnSync } from 'node:child_process';
import { expect, test } from '@jest/globals';

test("tx.db has the type of the user's own client", () => {
  const flags = `--ignoreConfig --noEmit --strict --skipLibCheck --allowImportingTsExtensions --module nodenext --target esnext --types node`;
  const files = ['node-types.d.ts', 'test/stores/types.ts'];
  const tsc = ['node_modules/typescript/bin/tsc', ...flags.split(' '), ...files];
  const { stdout, status } = spawnSync(process.execPath, tsc, { encoding: 'utf8' });
  expect([stdout, status]).toEqual(['', 0]);
}, 120_000);

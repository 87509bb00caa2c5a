import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, watch } from 'node:fs';
import { mkdtempDisposable, readFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Counts, type JestReport, tally } from './tally.ts';

const JEST = [
  '--experimental-vm-modules',
  '--disable-warning=ExperimentalWarning',
  fileURLToPath(import.meta.resolve('jest/bin/jest')),
];
const EXIT_TIMEOUT = 60_000;

export async function runJest(args: readonly string[], env: NodeJS.ProcessEnv): Promise<Counts> {
  await using folder = await mkdtempDisposable(join(tmpdir(), 'redomq-jest-'));
  const reportFile = join(folder.path, 'report.json');
  const jest = spawn(process.execPath, [...JEST, '--json', `--outputFile=${reportFile}`, ...args], {
    env: { ...process.env, ...env },
    stdio: 'inherit',
  });
  process.once('exit', () => jest.kill());

  // Something that a test left open fails the run, instead of hanging it.
  const watcher = watch(folder.path).once('change', () =>
    setTimeout(() => {
      if (jest.kill()) console.error('Jest did not exit by itself. Find the cause with --detectOpenHandles.');
    }, EXIT_TIMEOUT).unref(),
  );
  const [code] = await once(jest, 'exit').finally(() => watcher.close());

  const report = existsSync(reportFile) ? (JSON.parse(await readFile(reportFile, 'utf8')) as JestReport) : undefined;
  return tally(report, code === 0);
}

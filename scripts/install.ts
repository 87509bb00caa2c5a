// Runs `npm ci` in each named folder whose node_modules is missing or differs from its lock file.
// It runs before anything is installed, so it imports only Node's own modules.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

type Packages = Record<string, { version?: string; optional?: boolean }>;

function packagesOf(lockFile: string): Packages {
  return (JSON.parse(readFileSync(lockFile, 'utf8')) as { packages: Packages }).packages;
}

function isCurrent(folder: string): boolean {
  // npm writes this last, so an interrupted install has none.
  const receipt = join(folder, 'node_modules/.package-lock.json');
  if (!existsSync(receipt)) return false;
  const installed = packagesOf(receipt);
  const { '': _root, ...wanted } = packagesOf(join(folder, 'package-lock.json'));
  // Optional packages are mostly other platforms' binaries.
  return Object.entries(wanted).every(([path, { version, optional }]) =>
    installed[path] ? installed[path].version === version : optional,
  );
}

for (const folder of process.argv.slice(2).filter((each) => !isCurrent(each))) {
  console.error(`Installing the packages of ${join(folder, 'package-lock.json')} ...`);
  // No package needs its install script, and the sources run without this one's build.
  const { status } = spawnSync('npm ci --include=dev --ignore-scripts --no-audit --no-fund', {
    cwd: folder,
    shell: true,
    stdio: ['ignore', process.stderr, process.stderr],
  });
  if (status !== 0) process.exit(status ?? 1);
}

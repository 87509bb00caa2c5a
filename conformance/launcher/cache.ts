import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, open, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { tryLock } from 'fs-native-extensions';
import { step, type Progress } from './progress.ts';
import { Sandbox } from './sandbox.ts';
import type { Download } from './sources.ts';

/** What another account is to run cannot live under root's home, which it may not enter. */
export function cacheFolder(forAnotherAccount: boolean): string {
  const { REDOMQ_CACHE, XDG_CACHE_HOME } = process.env;
  if (REDOMQ_CACHE) return resolve(REDOMQ_CACHE);
  return join(forAnotherAccount ? '/var/cache' : XDG_CACHE_HOME || join(homedir(), '.cache'), 'redomq');
}

/**
 * Resolves to the folder that holds the download, fetching it if need be. A conda environment cannot be moved into
 * place, so a marker, written last, tells a whole download from an interrupted one.
 */
export async function cached(cache: string, name: string, download: Download, progress: Progress): Promise<string> {
  const target = join(cache, `${name}-${hash('sha256', download.packages.join()).slice(0, 8)}`);
  const marker = join(target, '.complete');
  if (existsSync(marker)) return target;

  await step(progress, `Fetching ${name} into ${target}`, async () => {
    await mkdir(cache, { recursive: true });
    await using lock = await open(`${target}.lock`, 'a');
    while (!tryLock(lock.fd)) await sleep(100);
    if (existsSync(marker)) return;

    await rm(target, { recursive: true, force: true });
    await using sandbox = new Sandbox('fetch');
    for (const [file, text] of Object.entries(download.files ?? {})) sandbox.write(file, text);
    await sandbox.run(`Fetching ${name}`, download.command(target));
    await writeFile(marker, download.packages.join('\n'));
  });
  return target;
}

import { hash } from 'node:crypto';
import { addAbortListener } from 'node:events';
import { crc32c } from 'node:zlib';
import { RedomqError, toRedomqError } from './errors.ts';
import type { AppendFailures } from './topic-handle.ts';

/** What `append` resolves to when all went well. */
export const allStored: AppendFailures = new Map();

/** The placement of keys on a backend that has no convention of its own. Stored data depends on it. */
export function hashPartition(key: string, partitions: number): number {
  return crc32c(key) % partitions;
}

/** Keeps a name that fits; ends any other in a digest of the whole, so that two long names stay apart. */
export function fitName(name: string, maxLength: number): string {
  if (name.length <= maxLength) return name;
  return `${name.slice(0, maxLength - 25)}-${hash('sha256', name).slice(0, 24)}`;
}

/** Why a signal aborted, as a `RedomqError`. */
export function abortError(signal: AbortSignal): RedomqError {
  return toRedomqError(signal.reason, 'ABORTED', 'The call was aborted');
}

/** Settles like `work`, or rejects as soon as the signal aborts. The work itself goes on. */
export async function abortable<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  const { promise, resolve, reject } = Promise.withResolvers<T>();
  work.then(resolve, reject);
  using _ = addAbortListener(signal, () => reject(abortError(signal)));
  return await promise;
}

/** Loads an optional peer dependency; if it is missing, the error gives the install command. */
export async function loadClient<T>(packages: string, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    if (!String((cause as { code?: unknown }).code).endsWith('MODULE_NOT_FOUND')) throw cause;
    throw new RedomqError('MISSING_CLIENT', `This backend's client is not installed. Run: npm install ${packages}`, {
      cause,
    });
  }
}

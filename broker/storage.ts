import { RedomqError } from '../core/ports/index.ts';
import type { PlacedBatch } from './batch.ts';
import type { Catalog } from './state/catalog.ts';
import type { Change } from './state/changes.ts';
import type { Partition } from './state/partition.ts';
import type { Topic } from './state/topic.ts';

/** Where the engine keeps its state. Disposing settles every commit under way. */
export interface Storage extends AsyncDisposable {
  readonly catalog: Catalog;
  /** Aborts, with a `RedomqError`, if the storage stops for good. */
  readonly stopped: AbortSignal;
  /** Stores all of the changes or none, and then applies them to the catalog. Takes a turn of the event loop at least. */
  commit(changes: readonly Change[]): Promise<void>;
  /** Frees what every group has acknowledged, whatever the retention. */
  trim(topic: Topic): Promise<void>;
  /** A reader holds nothing open, and is quickest when each call takes up where the last one ended. */
  reader(partition: Partition): Reader;
}

/** Gives a batch, the caller's to keep, with the record at this offset in it. The partition must hold that record. */
export type Reader = (offset: number) => PlacedBatch | Promise<PlacedBatch>;

/** About how much a reader gives at a time. More is barely faster, and makes V8 grow its young generation. */
export const readBytes = 64 * 1024;

/** For a call that comes after the stop, and so is certain to store nothing. */
export function throwIfStopped({ stopped }: Storage): void {
  if (!stopped.aborted) return;
  const { code, message, cause } = stopped.reason as RedomqError;
  throw new RedomqError(code, message, { cause, stored: 'no' });
}

export function closedError(): RedomqError {
  return new RedomqError('CLOSED', 'The built-in broker is closed. Connect again.', { stored: 'no' });
}

import { bulkhead } from 'cockatiel';
import type { Catalog } from '../state/catalog.ts';
import type { Partition } from '../state/partition.ts';
import type { Folder } from './folder.ts';
import { flushTail } from './segment-files.ts';

export interface LogSizes {
  /** A checkpoint begins when the journal has grown by this much. At twice as much, appends wait for it. */
  readonly journalBytes: number;
  readonly segmentBytes: number;
}

export const defaultSizes: LogSizes = { journalBytes: 16 * 2 ** 20, segmentBytes: 16 * 2 ** 20 };

/** The most record bytes that a checkpoint leaves in the journal. */
export function carriedBytes({ journalBytes }: LogSizes): number {
  return journalBytes / 8;
}

/** Half of Node's thread pool, so that the journal's syncs and the readers never queue behind a checkpoint. */
const parallelFlushes = 2;

export function tailBytesOf(partitions: readonly Partition[]): number {
  return partitions.reduce((sum, { tailBytes }) => sum + tailBytes, 0);
}

/**
 * Moves tails to segments, the largest first, until so little is left that the next journal can take it along. So a
 * quiet partition costs no sync, and a small log stays one file.
 */
export async function flushTails(
  catalog: Catalog,
  folder: Folder,
  sizes: LogSizes,
  signal: AbortSignal,
): Promise<void> {
  const carried = carriedBytes(sizes);
  const flushes = bulkhead(parallelFlushes, Infinity);
  const flush = (partition: Partition) => {
    signal.throwIfAborted();
    // A segment goes only when its newest record has expired, so it must not span much of the retention.
    const age = (catalog.topics.get(partition.topic)?.retention ?? Infinity) / 4;
    return flushTail(folder, partition, { bytes: sizes.segmentBytes, age });
  };

  for (let partitions; tailBytesOf((partitions = catalog.partitions())) > carried;) {
    let smaller = 0;
    const outcomes = await Promise.allSettled(
      partitions
        .sort((a, b) => a.tailBytes - b.tailBytes)
        .filter(({ tailBytes }) => (smaller += tailBytes) > carried / 4)
        .map((partition) => flushes.execute(() => flush(partition))),
    );
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
  }
}

import { setImmediate } from 'node:timers/promises';
import { Catalog } from './state/catalog.ts';
import type { Change } from './state/changes.ts';
import type { Partition } from './state/partition.ts';
import type { Topic } from './state/topic.ts';
import { readBytes, type Reader, type Storage } from './storage.ts';

/** Holds each record in its partition's tail until every group has acknowledged it. */
export class MemoryStorage implements Storage {
  readonly catalog = new Catalog({ history: false });
  readonly stopped: AbortSignal = new AbortController().signal;

  async commit(changes: readonly Change[]): Promise<void> {
    // Without this a loop of awaited sends would starve consumers, timers and sockets.
    await setImmediate();
    for (const change of changes) this.catalog.apply(change);
  }

  trim(topic: Topic): Promise<void> {
    return this.commit(topic.trims(true, Date.now()));
  }

  reader(partition: Partition): Reader {
    return (offset) => partition.readTail(offset, readBytes);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await setImmediate();
  }
}

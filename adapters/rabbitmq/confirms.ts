import type { OutgoingRecord } from '../../core/ports/index.ts';

/** What became of a published record. A refused one may have reached some groups; an open one, any. */
export const fates = { open: 0, stored: 1, refused: 2 } as const;

interface Batch {
  readonly firstTag: number;
  readonly records: readonly OutgoingRecord[];
  readonly fates: Uint8Array;
  /** All before this index are settled. */
  settled: number;
  resolve(fates: Uint8Array): void;
}

/** Matches a channel's confirms, which come in any order, to the batches that it published. */
export class Confirms {
  readonly #batches = new Set<Batch>();
  #nextTag = 1;

  /** Resolves to the fate of each record. To be called in the order of publishing. */
  expect(records: readonly OutgoingRecord[]): Promise<Uint8Array> {
    const { promise, resolve } = Promise.withResolvers<Uint8Array>();
    this.#batches.add({ firstTag: this.#nextTag, records, fates: new Uint8Array(records.length), settled: 0, resolve });
    this.#nextTag += records.length;
    return promise;
  }

  confirmed(tag: number, multiple: boolean, stored: boolean): void {
    const fate = stored ? fates.stored : fates.refused;
    for (const batch of this.#batches) {
      const last = tag - batch.firstTag;
      if (last < 0) return;
      const end = Math.min(last + 1, batch.fates.length);
      for (let index = multiple ? batch.settled : last; index < end; index++) batch.fates[index] ||= fate;
      this.#advance(batch);
    }
  }

  /** An unroutable message is returned, without its tag, and then confirmed as if stored. Any open one may be it. */
  returned(partition: number): void {
    for (const batch of this.#batches) {
      for (let index = batch.settled; index < batch.fates.length; index++) {
        if (batch.records[index]!.partition === partition) batch.fates[index] ||= fates.refused;
      }
      this.#advance(batch);
    }
  }

  /** No more confirms will come. */
  abandon(): void {
    for (const batch of this.#batches) batch.resolve(batch.fates);
    this.#batches.clear();
  }

  #advance(batch: Batch): void {
    while (batch.fates[batch.settled]) batch.settled++;
    if (batch.settled < batch.fates.length) return;
    this.#batches.delete(batch);
    batch.resolve(batch.fates);
  }
}

import type { TransactionOptions } from '../api/index.ts';
import { type OpenStore, type OutboxRow, RedomqError } from '../ports/index.ts';
import type { Outgoing } from '../produce/outgoing.ts';
import type { Medium, Staged, Unit } from '../transaction/medium.ts';
import { Turns } from '../util/turns.ts';
import type { HalfMessageFlow, Prepared } from './half-messages.ts';
import { toRow } from './rows.ts';

export interface CommitWatcher {
  committed(rows: readonly OutboxRow[]): void;
  /** Rows were written in a transaction that someone else will commit. */
  expectCommit(): void;
}

/** With a store, a transaction's sends are rows that commit with it. */
export class StoredSends<Db, Handle> implements Medium<Db, Handle> {
  readonly #store: OpenStore<Db, Handle>;
  readonly #destination: string;
  readonly #halves: HalfMessageFlow;
  readonly #watcher: CommitWatcher;

  constructor(store: OpenStore<Db, Handle>, destination: string, halves: HalfMessageFlow, watcher: CommitWatcher) {
    this.#store = store;
    this.#destination = destination;
    this.#halves = halves;
    this.#watcher = watcher;
  }

  async run(work: (unit: Unit<Db>) => Promise<Staged>, { isolation }: TransactionOptions): Promise<void> {
    const prepared: Prepared[] = [];
    let rows: OutboxRow[] = [];
    try {
      await this.#store.transactor.run(async (unit) => {
        let { records } = await work(unit);
        if (records.some(({ topic }) => topic.spec.halfMessages))
          records = await this.#halves.prepare(unit, records, prepared);
        return (rows = this.#toRows(records));
      }, isolation);
    } catch (error) {
      this.#halves.settle(prepared, error instanceof RedomqError && error.stored === 'maybe' ? 'unknown' : 'rollback');
      throw error;
    }
    this.#halves.settle(prepared, 'commit');
    this.#watcher.committed(rows);
  }

  /** Commits rows by themselves. */
  async write(records: readonly Outgoing[]): Promise<void> {
    const rows = this.#toRows(records);
    await this.#store.transactor.run(() => Promise.resolve(rows), undefined);
    this.#watcher.committed(rows);
  }

  async join(handle: Handle): Promise<Unit<Db>> {
    const joined = await this.#store.transactor.join(handle);
    const writes = new Turns();
    return {
      db: joined.db,
      // A send that was made before the savepoint must not be written inside it, and be rolled back with it.
      savepoint: (work) => writes.idle.then(() => joined.savepoint(work)),
      writeThrough: async (records) => {
        await writes.take(() => joined.write(this.#toRows(records)));
        this.#watcher.expectCommit();
      },
    };
  }

  isConflict(error: unknown): boolean {
    return this.#store.transactor.isConflict(error);
  }

  #toRows(records: readonly Outgoing[]): OutboxRow[] {
    return records.map((record) => toRow(record, this.#destination));
  }
}

import { RedomqError } from '../../core/ports/index.ts';
import type { Isolation, JoinedUnit, OutboxRow, StoreUnit, Transactor } from '../../core/ports/index.ts';
import type { Binding } from './binding.ts';
import type { Database } from './database.ts';
import { faultOf, interrupted, rolledBack, translate } from './errors.ts';
import { Joined, Running } from './units.ts';

export class SqlTransactor<Db, Handle> implements Transactor<Db, Handle> {
  readonly #database: Database;
  readonly #binding: Binding<Db, Handle>;
  readonly #openTokens: Set<string>;

  /** Keeps in `openTokens` the half rows of the transactions that are open. */
  constructor(database: Database, binding: Binding<Db, Handle>, openTokens: Set<string>) {
    this.#database = database;
    this.#binding = binding;
    this.#openTokens = openTokens;
  }

  async run(work: (unit: StoreUnit<Db>) => Promise<readonly OutboxRow[]>, isolation: Isolation | undefined) {
    const { dialect } = this.#database;
    let unit: Running<Db> | undefined;
    let working = false;
    let committing = false;
    try {
      await this.#binding.transaction(isolation, [dialect.mark.set], async (session) => {
        unit = new Running(this.#database, session, this.#openTokens);
        working = true;
        const rows = await work(unit);
        working = false;
        const closing = await unit.finish(rows);
        committing = true;
        return closing;
      });
    } catch (thrown) {
      if (working) throw thrown;
      const fault = faultOf(dialect, thrown);
      if (fault === 'violation') throw thrown;
      const error = translate(dialect, thrown, rolledBack);
      const isOutage = error instanceof RedomqError && error.code === 'STORE_UNAVAILABLE';
      throw isOutage ? interrupted(error, committing && fault !== 'locked' ? 'maybe' : 'no') : error;
    } finally {
      unit?.forgetTokens();
    }
  }

  async join(handle: Handle): Promise<JoinedUnit<Db>> {
    return await Joined.enter(this.#database, this.#binding.adopt(handle));
  }

  isConflict(error: unknown): boolean {
    // An outage that has a conflict as its cause has already waited as long as it may.
    if (error instanceof RedomqError && error.code === 'STORE_UNAVAILABLE') return false;
    return faultOf(this.#database.dialect, error) === 'conflict';
  }
}

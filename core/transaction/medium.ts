import type { TransactionOptions } from '../api/index.ts';
import type { StoreUnit, Unit as DatabaseUnit } from '../ports/index.ts';
import type { Outgoing } from '../produce/outgoing.ts';
import { defaultSendTimeout, type Sender } from '../produce/sender.ts';
import { needsStore } from '../runtime.ts';

/** What one run of a transaction sent. */
export interface Staged {
  readonly records: readonly Outgoing[];
  /** The longest timeout among the producers that sent them. */
  readonly timeout: number;
}

/** One run, as its medium sees it. */
export interface Unit<Db> extends DatabaseUnit<Db>, Partial<Pick<StoreUnit<Db>, 'claim'>> {
  /** Set in a transaction that someone else will end, where nothing can be left for the commit. */
  readonly writeThrough?: (records: readonly Outgoing[]) => Promise<void>;
}

/** What makes a run's sends real. Redo, staging, savepoints and hooks are the same over any medium. */
export interface Medium<Db, Handle> {
  /** Runs `work` once and commits what it staged. If the outcome is unknown, it rejects with `stored: 'maybe'`. */
  run(work: (unit: Unit<Db>) => Promise<Staged>, options: TransactionOptions): Promise<void>;
  join(handle: Handle): Promise<Unit<Db>>;
  isConflict(error: unknown): boolean;
}

/** Without a store, sends are held until the function returns and then made, with no atomicity among them. */
export function heldSends(sender: Sender): Medium<undefined, unknown> {
  const unit: Unit<undefined> = { db: undefined, savepoint: (work) => work() };
  return {
    async run(work, { isolation }) {
      if (isolation) throw needsStore('The option isolation');
      const { records, timeout } = await work(unit);
      await sender.send(records, undefined, { timeout: timeout || defaultSendTimeout });
    },
    join: () => Promise.reject(needsStore('within()')),
    isConflict: () => false,
  };
}

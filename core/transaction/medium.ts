import type { TransactionOptions } from '../api/index.ts';
import type { Outgoing } from '../produce/outgoing.ts';
import { defaultSendTimeout, type Sender } from '../produce/sender.ts';

/** What one run of a transaction sent. */
export interface Staged {
  readonly records: readonly Outgoing[];
  /** The longest timeout among the producers that sent them. */
  readonly timeout: number;
}

/** One run, as its medium sees it. */
export interface Unit<Db> {
  readonly db: Db;
  /** Undoes what `work` did if it rejects. */
  savepoint<R>(work: () => Promise<R>): Promise<R>;
}

/** What makes a run's sends real. Redo, staging, savepoints and hooks are the same over any medium. */
export interface Medium<Db> {
  /** Runs `work` once and commits what it staged. If the outcome is unknown, it rejects with `stored: 'maybe'`. */
  run(work: (unit: Unit<Db>) => Promise<Staged>, options: TransactionOptions): Promise<void>;
  isConflict(error: unknown): boolean;
}

/** Without a store, sends are held until the function returns and then made, with no atomicity among them. */
export function heldSends(sender: Sender): Medium<undefined> {
  const unit: Unit<undefined> = { db: undefined, savepoint: (work) => work() };
  return {
    async run(work) {
      const { records, timeout } = await work(unit);
      await sender.send(records, undefined, { timeout: timeout || defaultSendTimeout });
    },
    isConflict: () => false,
  };
}

import { RedomqError } from '../ports/index.ts';
import type { Outgoing } from '../produce/outgoing.ts';
import { Tally } from '../util/tally.ts';
import { ignore } from '../util/time.ts';
import type { Staged, Unit } from './medium.ts';

type Hook = () => unknown;

/** What all the scopes of one run have gathered, in call order. */
interface Journal {
  readonly sends: { scope: Scope<unknown>; records: readonly Outgoing[]; timeout: number }[];
  readonly hooks: { scope: Scope<unknown>; on: 'commit' | 'rollback'; hook: Hook }[];
}

/** One run of a transaction, or a savepoint inside it: what it staged, and whether that still counts. */
export class Scope<Db> {
  readonly unit: Unit<Db>;
  readonly attempt: number;
  /** Sends that were made in time but still wait for a schema, or to be written. */
  readonly pendingSends = new Tally();
  readonly #parent: Scope<Db> | undefined;
  readonly #journal: Journal;
  #savepoint: Scope<Db> | undefined;
  #savepointEnded: Promise<unknown> | undefined;
  #hasEnded = false;
  #isRolledBack = false;

  constructor(unit: Unit<Db>, attempt: number, parent?: Scope<Db>) {
    this.unit = unit;
    this.attempt = attempt;
    this.#parent = parent;
    this.#journal = parent ? parent.#journal : { sends: [], hooks: [] };
  }

  get isOpen(): boolean {
    return !this.#hasEnded && (this.#parent?.isOpen ?? true);
  }

  assertOpen(): void {
    if (this.isOpen) return;
    throw new RedomqError(
      'TRANSACTION_ENDED',
      'This call belongs to a transaction that has ended. Await it inside the transaction, or opt out: { transaction: false } for a send, { independent: true } for a transaction.',
      { stored: 'no' },
    );
  }

  /** Returns a promise only if the records are written at once. */
  stage(records: readonly Outgoing[], timeout: number): Promise<void> | undefined {
    const { writeThrough } = this.unit;
    if (writeThrough && this.#savepoint)
      throw overlap('A send was made beside a running savepoint, whose rollback would take it along');
    if (writeThrough) return this.pendingSends.track(() => writeThrough(records));
    this.#journal.sends.push({ scope: this, records, timeout });
    return undefined;
  }

  addHook(on: 'commit' | 'rollback', hook: Hook): void {
    this.assertOpen();
    if (this.unit.writeThrough) {
      throw new RedomqError(
        'UNSUPPORTED',
        "Inside within() the outcome is known only to the transaction's owner. Run the hook after your own commit or rollback.",
      );
    }
    if (typeof hook !== 'function') throw new RedomqError('INVALID_OPTION', 'A hook must be a function.');
    this.#journal.hooks.push({ scope: this, on, hook });
  }

  /** Runs the user's function, after which this scope takes nothing more. */
  async run<R>(work: () => R | Promise<R>): Promise<R> {
    this.assertOpen();
    let result: R;
    let isOutlived: boolean;
    try {
      result = await work();
    } finally {
      this.#hasEnded = true;
      isOutlived = this.#savepoint !== undefined;
      if (isOutlived) await this.#stopSavepoint();
      if (this.pendingSends.count > 0) await this.pendingSends.idle();
    }
    if (isOutlived) throw overlap('A transaction returned while a savepoint inside it was still running');
    return result;
  }

  async nest<R>(work: (savepoint: Scope<Db>) => Promise<R>): Promise<R> {
    this.assertOpen();
    if (this.#savepoint) throw overlap('Two savepoints of one transaction overlap');
    const savepoint = (this.#savepoint = new Scope(this.unit, this.attempt, this));
    try {
      const running = this.unit.savepoint(() => work(savepoint));
      this.#savepointEnded = running.catch(ignore);
      return await running;
    } catch (error) {
      savepoint.#isRolledBack = true;
      throw error;
    } finally {
      this.#savepoint = undefined;
    }
  }

  /** The sends that no savepoint took back. */
  get staged(): Staged {
    const sends = this.#journal.sends.filter(({ scope }) => scope.#counts);
    return {
      records: sends.flatMap(({ records }) => records),
      timeout: sends.reduce((longest, { timeout }) => Math.max(longest, timeout), 0),
    };
  }

  /** The hooks that this final outcome calls for. A savepoint that was rolled back stays so, whatever the outcome. */
  hooksFor(outcome: 'commit' | 'rollback' | 'unknown'): Hook[] {
    return this.#journal.hooks
      .filter(({ scope, on }) => on === (scope.#counts ? outcome : 'rollback'))
      .map(({ hook }) => hook);
  }

  /** A savepoint's statements must not run on once its transaction is over, where they would commit by themselves. */
  async #stopSavepoint(): Promise<void> {
    if (this.unit.sever && !this.#parent) this.unit.sever();
    else if (this.unit.db !== undefined) await this.#savepointEnded;
  }

  get #counts(): boolean {
    return !this.#isRolledBack && (this.#parent ? this.#parent.#counts : true);
  }
}

function overlap(what: string): RedomqError {
  return new RedomqError('TRANSACTION_OVERLAP', `${what}. Await each nested mq.transaction before going on.`);
}

import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { Ambient } from '../ambient.ts';
import type { Producer, Topic, Transaction, TransactionOptions } from '../api/index.ts';
import { countOrInfinity, parseOptions } from '../options.ts';
import { messageOf, RedomqError } from '../ports/index.ts';
import { TopicProducer } from '../produce/producer.ts';
import type { Runtime } from '../runtime.ts';
import { checkTopic } from '../topic.ts';
import { backoff } from '../util/time.ts';
import { Conflict } from './conflict.ts';
import type { Medium } from './medium.ts';
import { Scope } from './scope.ts';

const transactionOptions = z.strictObject({
  attempts: countOrInfinity.default(100),
  independent: z.boolean().optional(),
});
const defaults = transactionOptions.parse({});

export type Work<Db, R> = (tx: Transaction<Db>) => R | Promise<R>;

/** Runs a client's transactions: redo on a conflict, savepoints, and hooks after the final outcome. */
export class Transactions<Db> {
  readonly #runtime: Runtime;
  readonly #medium: Medium<Db>;
  readonly #producers = new WeakMap<Topic<unknown, unknown>, Producer>();

  constructor(runtime: Runtime, medium: Medium<Db>) {
    this.#runtime = runtime;
    this.#medium = medium;
  }

  async run<R>(work: Work<Db, R>, given?: TransactionOptions): Promise<R> {
    if (typeof work !== 'function') throw new RedomqError('INVALID_OPTION', 'transaction() takes a function.');
    const options = given === undefined ? defaults : parseOptions('transaction()', transactionOptions, given);
    const caller = this.#runtime.admit();
    if (caller?.scope && !options.independent) {
      return (caller.scope as Scope<Db>).nest((savepoint) => this.#enter(savepoint, caller, work));
    }

    let isRunning = true;
    const ambient: Ambient = { consumer: caller?.consumer, scope: undefined, isRunning: () => isRunning };
    this.#runtime.work.begin();
    try {
      return await this.#redo(work, options, ambient);
    } finally {
      isRunning = false;
      this.#runtime.work.end();
    }
  }

  async #redo<R>(work: Work<Db, R>, options: typeof defaults, ambient: Ambient): Promise<R> {
    for (let attempt = 1; ; attempt++) {
      let scope: Scope<Db> | undefined;
      let result!: R;
      let hasReturned = false;
      try {
        await this.#medium.run(async (unit) => {
          scope = new Scope(unit, attempt);
          result = await this.#enter(scope, ambient, work);
          hasReturned = true;
          return scope.staged;
        }, options);
      } catch (error) {
        const isConflict = error instanceof Conflict || this.#medium.isConflict(error);
        if (isConflict && attempt < options.attempts && !this.#runtime.isClosed) {
          await sleep(backoff(attempt, 2, 250));
          continue;
        }
        const isUnknown = hasReturned && error instanceof RedomqError && error.stored === 'maybe';
        await this.#runHooks(scope?.hooksFor(isUnknown ? 'unknown' : 'rollback') ?? [], ambient);
        throw isConflict ? tooManyConflicts(attempt, error) : error;
      }
      await this.#runHooks(scope!.hooksFor('commit'), ambient);
      return result;
    }
  }

  #enter<R>(scope: Scope<Db>, outer: Ambient, work: Work<Db, R>): Promise<R> {
    const storage = this.#runtime.ambient;
    const ambient: Ambient = { ...outer, scope };
    const tx: Transaction<Db> = {
      db: scope.unit.db,
      attempt: scope.attempt,
      send: async (topic, body, options) => {
        const producer = this.#producers.getOrInsertComputed(
          checkTopic(topic),
          () => new TopicProducer(this.#runtime, topic),
        );
        return storage.run(ambient, () => producer.send(body, options));
      },
      whileCommit: (hook) => scope.addHook('commit', hook),
      whileRollback: (hook) => scope.addHook('rollback', hook),
    };
    return scope.run(() => storage.run(ambient, work, tx));
  }

  /** The outcome stands whatever a hook does, so its failure is reported and not thrown. */
  async #runHooks(hooks: (() => unknown)[], ambient: Ambient): Promise<void> {
    for (const hook of hooks) {
      try {
        await this.#runtime.ambient.run(ambient, hook);
      } catch (cause) {
        const message = `A hook failed after its transaction had ended: ${messageOf(cause)}`;
        this.#runtime.reporter.error(new RedomqError('HOOK_FAILED', message, { cause }));
      }
    }
  }
}

function tooManyConflicts(attempts: number, cause: unknown): RedomqError {
  const message = `The transaction conflicted on each of its ${attempts} runs, and was rolled back. Try later, or raise attempts.`;
  return new RedomqError('TOO_MANY_CONFLICTS', message, { cause });
}

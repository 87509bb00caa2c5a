import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { Ambient } from '../ambient.ts';
import type { Producer, Topic, Transaction, TransactionOptions } from '../api/index.ts';
import { countOrInfinity, isolation, parseOptions } from '../options.ts';
import { messageOf, RedomqError } from '../ports/index.ts';
import { TopicProducer } from '../produce/producer.ts';
import type { Runtime } from '../runtime.ts';
import { checkTopic } from '../topic.ts';
import { backoff } from '../util/time.ts';
import { Conflict } from './conflict.ts';
import type { Medium, Unit } from './medium.ts';
import { Scope } from './scope.ts';

const transactionOptions = z.strictObject({
  attempts: countOrInfinity.default(100),
  isolation: isolation.optional(),
  independent: z.boolean().optional(),
});
const defaults = transactionOptions.parse({});

type Work<Db, R> = (tx: Transaction<Db>, unit: Unit<Db>) => R | Promise<R>;

/** Runs a client's transactions: redo on a conflict, savepoints, and hooks after the final outcome. */
export class Transactions<Db, Handle> {
  readonly #runtime: Runtime;
  readonly #medium: Medium<Db, Handle>;
  readonly #producers = new WeakMap<Topic<unknown, unknown>, Producer>();

  constructor(runtime: Runtime, medium: Medium<Db, Handle>) {
    this.#runtime = runtime;
    this.#medium = medium;
  }

  async run<R>(work: Work<Db, R>, given?: TransactionOptions): Promise<R> {
    const options = given === undefined ? defaults : parseOptions('transaction()', transactionOptions, given);
    const caller = this.#runtime.admit();
    if (caller?.scope && !options.independent) {
      if (options.isolation && options.isolation !== caller.isolation) {
        throw new RedomqError(
          'INVALID_OPTION',
          `A savepoint cannot be ${options.isolation} unless its transaction is. Set isolation on the outermost one.`,
        );
      }
      return (caller.scope as Scope<Db>).nest((savepoint) => this.#enter(savepoint, caller, work));
    }
    return this.#outermost(caller, options, (ambient) => this.#redo(work, options, ambient));
  }

  async within<R>(handle: Handle, work: Work<Db, R>): Promise<R> {
    return this.#outermost(this.#runtime.admit(), defaults, async (ambient) => {
      return this.#enter(new Scope(await this.#medium.join(handle), 1), ambient, work);
    });
  }

  async #outermost<R>(
    caller: Ambient | undefined,
    { isolation }: TransactionOptions,
    run: (ambient: Ambient) => Promise<R>,
  ): Promise<R> {
    let isRunning = true;
    this.#runtime.work.begin();
    try {
      return await run({ consumer: caller?.consumer, scope: undefined, isolation, isRunning: () => isRunning });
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
    return scope.run(() => storage.run(ambient, work, tx, scope.unit));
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

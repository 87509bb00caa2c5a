import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate as nextLoop, setTimeout as sleep } from 'node:timers/promises';
import { RedomqError } from '../../../core/ports/index.ts';

type Kind = 'own' | 'transaction';

const inside = new AsyncLocalStorage<object>();

/** Gives one connection to one transaction at a time, in order of asking, and to none while the user has begun one. */
export class Turns {
  readonly #connection: { readonly isTransaction: boolean };
  /** The store's own statements go first, or a relay would wait behind every listener for each of them. */
  readonly #waiting = { own: new Set<() => void>(), transaction: new Set<() => void>() };
  #taken = false;
  #current: object | undefined;
  #count = 0;

  constructor(connection: { readonly isTransaction: boolean }) {
    this.#connection = connection;
  }

  /** How many turns have begun. */
  get count(): number {
    return this.#count;
  }

  /** Whether the transaction on the connection is one that the caller has no part in. */
  get isAnothers(): boolean {
    return this.#current !== undefined && inside.getStore() !== this.#current;
  }

  /** Fails once no turn has begun for `timeout` ms, so a long queue that moves is no error. */
  async take<R>(kind: Kind, timeout: number, work: () => R | Promise<R>): Promise<R> {
    if (this.#taken) await this.#wait(this.#waiting[kind], timeout);
    this.#taken = true;
    try {
      // The connection never waits for I/O, so a loop of transactions would otherwise starve every timer and socket.
      await nextLoop();
      for (const deadline = performance.now() + timeout; this.#connection.isTransaction; await sleep(2)) {
        if (performance.now() > deadline) throw occupied(timeout);
      }
      this.#count++;
      const result = inside.run((this.#current = {}), work);
      // Work that is synchronous ends its turn before any other code can run.
      return result instanceof Promise ? await result : result;
    } finally {
      this.#current = undefined;
      const { own, transaction } = this.#waiting;
      const [next] = own.size > 0 ? own : transaction;
      if (next) next();
      else this.#taken = false;
    }
  }

  #wait(queue: Set<() => void>, timeout: number): Promise<void> {
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    let seen = this.#count;
    const timer = setInterval(() => {
      if (seen !== this.#count) return void (seen = this.#count);
      leave();
      reject(this.#current === undefined || this.isAnothers ? occupied(timeout) : nested());
    }, timeout);
    // A statement of the store's that still waits when its client has closed must not keep the process alive.
    if (queue === this.#waiting.own) timer.unref();
    const leave = () => {
      clearInterval(timer);
      queue.delete(wake);
    };
    const wake = () => {
      leave();
      resolve();
    };
    queue.add(wake);
    return promise;
  }
}

function occupied(timeout: number): RedomqError {
  return new RedomqError(
    'STORE_UNAVAILABLE',
    `One transaction has held the SQLite connection for over ${timeout} ms. Keep transactions short, and inside one ` +
      'that you began yourself use mq.within(), not mq.transaction().',
    { stored: 'no' },
  );
}

function nested(): RedomqError {
  return new RedomqError(
    'TRANSACTION_OVERLAP',
    'A SQLite connection runs one transaction at a time, and this call was made inside another that did not end. ' +
      'Make it afterwards, for example in tx.whileCommit().',
    { stored: 'no' },
  );
}

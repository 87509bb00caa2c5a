import type { Isolation } from '../../../core/ports/index.ts';
import type { Binding, Mode, Result, Session } from '../binding.ts';
import { interrupted, unavailable } from '../errors.ts';
import type { Sql } from '../statement.ts';
import type { Seats } from './seats.ts';

/** A connection that has been taken from a pool. */
export interface Loan<Db> extends Session<Db> {
  batch(statements: readonly Sql[], mode: Mode): Promise<Result[]>;
  begin(isolation: Isolation | undefined, opening: readonly Sql[]): Promise<unknown>;
  commit(closing: readonly Sql[]): Promise<unknown>;
  rollback(): Promise<unknown>;
  /** Gives it back, or has the pool drop it. */
  release(broken: boolean): void;
}

/** Settles like `work`, unless that takes more than `timeout` ms. */
export function bounded<T>(work: Promise<T>, timeout: number, onTimeout: () => Error): Promise<T> {
  const { promise, resolve, reject } = Promise.withResolvers<T>();
  // After a stall of this process, an answer that has already arrived is read before the immediate runs.
  let last: NodeJS.Immediate | undefined;
  const timer = setTimeout(() => (last = setImmediate(() => reject(onTimeout()))), timeout);
  const settling =
    <V>(settle: (value: V) => void) =>
    (value: V) => {
      clearTimeout(timer);
      clearImmediate(last);
      settle(value);
    };
  work.then(settling(resolve), settling(reject));
  return promise;
}

export function noAnswer(timeout: number): Error {
  return new Error(`no answer within ${timeout} ms`);
}

/** What all pools of network connections share: a connection goes back only in a known state, and no wait is endless. */
export function pooled<Db>(
  database: string,
  take: () => Promise<Loan<Db>>,
  timeout: number,
  seats: Seats,
): Required<Pick<Binding<Db, never>, 'batch' | 'transaction' | 'attach'>> {
  function borrow(taking = take()): Promise<Loan<Db>> {
    return bounded(taking, timeout, () => {
      taking.then((late) => late.release(false)).catch(() => {});
      return new Error(`no connection within ${timeout} ms; it does not answer, or all of the pool's are in use`);
    });
  }

  /** Resolves to whether the connection still works. */
  async function giveUp(loan: Loan<Db>): Promise<boolean> {
    const works = await loan.rollback().then(
      () => true,
      () => false,
    );
    loan.release(!works);
    return works;
  }

  /** A loan that gives its seat back with the connection. */
  async function takeSeated(): Promise<Loan<Db>> {
    await seats.take();
    const loan = await take().catch((error: unknown) => {
      seats.leave();
      throw error;
    });
    const release = loan.release.bind(loan);
    loan.release = (broken) => {
      release(broken);
      seats.leave();
    };
    return loan;
  }

  return {
    attach: ({ relays }) => (relays ? seats.keepOneBack() : new DisposableStack()),

    async batch(statements, mode) {
      const loan = await borrow();
      const results = await loan.batch(statements, mode).catch(async (error: unknown) => {
        await giveUp(loan);
        throw error;
      });
      loan.release(false);
      return results;
    },

    async transaction(isolation, opening, work) {
      const loan = await borrow(takeSeated());
      let working = false;
      let severed = false;
      loan.sever = () => {
        if (working && !severed) loan.release((severed = true));
      };
      try {
        await loan.begin(isolation, opening);
        working = true;
        const closing = await work(loan);
        working = false;
        await loan.commit(closing);
      } catch (error) {
        if (severed) throw error;
        // The user's error may come from any socket. Only a ROLLBACK that fails shows that it was this one.
        throw (await giveUp(loan)) || !working ? error : interrupted(unavailable(database, error), 'no');
      }
      loan.release(false);
    },
  };
}

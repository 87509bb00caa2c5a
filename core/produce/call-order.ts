import { ignore } from '../util/time.ts';

/** Keeps sends in call order while some of them wait for an asynchronous schema. */
export class CallOrder {
  #last: Promise<unknown> | undefined;

  /** Whether a call that needs no check may go ahead at once. */
  get isClear(): boolean {
    return this.#last === undefined;
  }

  /** Calls `proceed` once the check has passed and every earlier call has proceeded or failed. */
  async after<T>(check: Promise<unknown> | undefined, proceed: () => Promise<T>): Promise<T> {
    const turn = Promise.withResolvers<void>();
    const earlier = this.#last;
    this.#last = turn.promise;
    check?.catch(ignore);
    let result: Promise<T>;
    try {
      await earlier;
      await check;
      result = proceed();
    } finally {
      if (this.#last === turn.promise) this.#last = undefined;
      turn.resolve();
    }
    return result;
  }
}

import { ignore } from './time.ts';

/** Runs steps one at a time, in the order they were asked for. */
export class Turns {
  #last: Promise<unknown> = Promise.resolve();

  /** Resolves once every step so far has settled. */
  get idle(): Promise<unknown> {
    return this.#last;
  }

  take<R>(step: () => Promise<R>): Promise<R> {
    const result = this.#last.then(step);
    this.#last = result.catch(ignore);
    return result;
  }
}

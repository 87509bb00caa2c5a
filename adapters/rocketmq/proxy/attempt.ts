import { randomUUID } from 'node:crypto';

/**
 * The id of a receive, under which the broker locks the queues that it read. Receiving again under that id is let
 * through, and voids the handles given before, so all calls for an attempt's queues take turns with it.
 */
export class Attempt {
  readonly id = randomUUID();
  readonly broker: string;
  #calls = new Set<Promise<unknown>>();
  #receiving: Promise<void> | undefined;

  constructor(broker: string) {
    this.broker = broker;
  }

  /** Runs beside other calls, but never beside a receive. */
  async call<T>(work: () => Promise<T>): Promise<T> {
    while (this.#receiving) await this.#receiving;
    const running = work();
    this.#calls.add(running);
    try {
      return await running;
    } finally {
      this.#calls.delete(running);
    }
  }

  /** Runs alone, or joins the receive that is under way. `work` must not reject. */
  receive(work: () => Promise<void>): Promise<void> {
    return (this.#receiving ??= Promise.allSettled(this.#calls)
      .then(work)
      .finally(() => (this.#receiving = undefined)));
  }
}

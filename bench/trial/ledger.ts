import { KEYS, type Order } from '../order.ts';

const STALL_TIMEOUT = 60_000;

/** Checks that each of the messages arrives and, if `ordered`, that a key's run one at a time and in order. */
export class Ledger {
  /** Distinct messages whose listener has finished. */
  finished = 0;
  duplicates = 0;
  readonly #seen: Uint8Array;
  readonly #ordered: boolean;
  readonly #nextOfKey = Int32Array.from({ length: KEYS }, (_, key) => key);
  readonly #outcome = Promise.withResolvers<Error | undefined>();

  constructor(messages: number, ordered: boolean) {
    this.#seen = new Uint8Array(messages);
    this.#ordered = ordered;
  }

  /** Returns whether this is the message's first arrival. Then `finish` must follow. */
  begin({ n }: Order): boolean {
    if (this.#seen[n] === undefined) return this.#fail(`Message ${n} arrived, but was never sent.`);
    if (this.#seen[n]) {
      this.duplicates++;
      return false;
    }
    this.#seen[n] = 1;
    const due = this.#nextOfKey[n % KEYS];
    if (this.#ordered && n !== due) return this.#fail(`Message ${n} began before ${due}, of its key, had finished.`);
    return true;
  }

  finish({ n }: Order): void {
    this.#nextOfKey[n % KEYS] = n + KEYS;
    if (++this.finished === this.#seen.length) this.#outcome.resolve(undefined);
  }

  /** Resolves once all have finished. Rejects on a fault, or when none has for `stallTimeout` ms. */
  async complete(stallTimeout = STALL_TIMEOUT): Promise<void> {
    let before = this.finished;
    const watchdog = setInterval(() => {
      if (this.finished === before) this.#fail(`Only ${this.finished} of ${this.#seen.length} messages arrived.`);
      before = this.finished;
    }, stallTimeout);
    const fault = await this.#outcome.promise;
    clearInterval(watchdog);
    if (fault) throw fault;
  }

  #fail(reason: string): false {
    this.#outcome.resolve(new Error(reason));
    return false;
  }
}

/** A smaller pool has no connection to spare. */
const leastToSpareOne = 4;

/**
 * Limits the store's transactions on one pool. The rest wait here and not in the pool's own queue, so that a relay's
 * statements go ahead of them, and find a connection even while every transaction is slow.
 */
export class Seats {
  readonly #size: number;
  readonly #waiting = new Set<() => void>();
  #taken = 0;
  #relays = 0;

  constructor(poolSize: number | undefined) {
    this.#size = poolSize || Infinity;
  }

  keepOneBack(): Disposable {
    this.#relays++;
    return { [Symbol.dispose]: () => void this.#relays-- };
  }

  take(): Promise<void> | undefined {
    if (this.#isFree && this.#waiting.size === 0) return void this.#taken++;
    return new Promise((resolve) => this.#waiting.add(resolve));
  }

  leave(): void {
    this.#taken--;
    for (const admit of this.#waiting) {
      if (!this.#isFree) return;
      this.#waiting.delete(admit);
      this.#taken++;
      admit();
    }
  }

  get #isFree(): boolean {
    return this.#taken < this.#size - (this.#relays > 0 && this.#size >= leastToSpareOne ? 1 : 0);
  }
}

const seatsByPool = new WeakMap<object, Seats>();

/** Stores that share a pool share its seats. */
export function seatsOf(pool: object, size: number | undefined): Seats {
  return seatsByPool.getOrInsertComputed(pool, () => new Seats(size));
}

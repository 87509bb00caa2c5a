/** Counts work under way, so that a `close()` can wait for it. */
export class Tally {
  #count = 0;
  #idle: PromiseWithResolvers<void> | undefined;

  get count(): number {
    return this.#count;
  }

  begin(): void {
    this.#count++;
  }

  end(): void {
    if (--this.#count > 0) return;
    this.#idle?.resolve();
    this.#idle = undefined;
  }

  async track<T>(work: () => Promise<T>): Promise<T> {
    this.begin();
    try {
      return await work();
    } finally {
      this.end();
    }
  }

  idle(): Promise<void> {
    return this.#count === 0 ? Promise.resolve() : (this.#idle ??= Promise.withResolvers()).promise;
  }
}

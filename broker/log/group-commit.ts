import { setImmediate } from 'node:timers/promises';

/** Gathers all that is added in one turn of the event loop, or during the last write, into the next write. */
export class GroupCommit<Item> {
  readonly #write: (items: Item[]) => Promise<void>;
  #gathering: { readonly items: Item[]; readonly written: Promise<void> } | undefined;
  #idle: Promise<unknown> = Promise.resolve();

  constructor(write: (items: Item[]) => Promise<void>) {
    this.#write = write;
  }

  /** Settles like the write that takes these items. */
  add(items: readonly Item[]): Promise<void> {
    this.#gathering ??= { items: [], written: this.between(() => this.#writeGathered()) };
    for (const item of items) this.#gathering.items.push(item);
    return this.#gathering.written;
  }

  /** Runs `work` after the writes that are due, and holds later ones back until it is done. */
  between(work: () => Promise<void>): Promise<void> {
    const done = this.#idle.then(work);
    this.#idle = done.catch(() => {});
    return done;
  }

  async #writeGathered(): Promise<void> {
    await setImmediate();
    const { items } = this.#gathering!;
    this.#gathering = undefined;
    await this.#write(items);
  }
}

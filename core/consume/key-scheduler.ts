import { Fifo } from '../util/fifo.ts';

export interface Keyed<T> {
  readonly key: string | undefined;
  /** The scheduler's own link to the next item of this key. */
  behind: T | undefined;
}

/** Lets out one item per key at a time, in the order they came. Items without a key wait for nothing. */
export class KeyScheduler<T extends Keyed<T>> {
  // Idle keys are blanked and dropped in bulk: a Map with a delete per message keeps its dead entries from being
  // collected young, which costs some 100 MB on a long backlog.
  #lastOfKey = new Map<string, T | undefined>();
  #busyKeys = 0;
  readonly #ready = new Fifo<T>();

  add(item: T): void {
    const { key } = item;
    const last = key === undefined ? undefined : this.#lastOfKey.get(key);
    if (last) last.behind = item;
    else this.#ready.push(item);
    if (key === undefined) return;
    if (!last) this.#busyKeys++;
    this.#lastOfKey.set(key, item);
  }

  /** The item holds its key until it is released. */
  take(): T | undefined {
    return this.#ready.shift();
  }

  /** Offers a taken item once more, still holding its key. */
  offerAgain(item: T): void {
    this.#ready.push(item);
  }

  /** Takes an item out of turn. Returns false if it is not on offer. */
  withdraw(item: T): boolean {
    const offered = this.#ready.takeAll();
    for (const other of offered) if (other !== item) this.#ready.push(other);
    return this.#ready.length < offered.length;
  }

  release(item: T): void {
    if (item.behind) this.#ready.push(item.behind);
    else if (item.key !== undefined) this.#idle(item.key);
    item.behind = undefined;
  }

  /** Releases, untaken, the items that are not wanted and whose turn has come. */
  discard(isUnwanted: (item: T) => boolean): void {
    const kept: T[] = [];
    for (let item = this.take(); item; item = this.take()) {
      if (isUnwanted(item)) this.release(item);
      else kept.push(item);
    }
    for (const item of kept) this.#ready.push(item);
  }

  #idle(key: string): void {
    this.#lastOfKey.set(key, undefined);
    if (this.#lastOfKey.size < 2 * --this.#busyKeys + 4096) return;
    const busy = new Map<string, T>();
    for (const [name, last] of this.#lastOfKey) if (last) busy.set(name, last);
    this.#lastOfKey = busy;
  }
}

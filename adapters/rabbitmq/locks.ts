import { setTimeout as sleep } from 'node:timers/promises';
import type { Control } from './control.ts';
import { replyCodes, unless } from './errors.ts';

const POLL_INTERVAL = 20;

/** A lock is an exclusive queue, which the broker frees when its connection ends. */
export class Locks {
  readonly #control: Control;
  /** The broker would let this connection declare its own queue again. */
  readonly #held = new Set<string>();

  constructor(control: Control) {
    this.#control = control;
  }

  /** Resolves to `undefined` if the lock is taken. */
  async tryTake(lock: string): Promise<AsyncDisposable | undefined> {
    if (this.#held.has(lock)) return undefined;
    this.#held.add(lock);
    const options = { exclusive: true, durable: false, arguments: { 'x-queue-type': 'classic' } };
    let taken = false;
    try {
      taken = await unless(
        replyCodes.locked,
        this.#control.call((channel) => channel.assertQueue(lock, options)),
      );
    } finally {
      if (!taken) this.#held.delete(lock);
    }
    return taken ? { [Symbol.asyncDispose]: () => this.#free(lock) } : undefined;
  }

  async take(lock: string): Promise<AsyncDisposable> {
    for (; ; await sleep(POLL_INTERVAL)) {
      const held = await this.tryTake(lock);
      if (held) return held;
    }
  }

  async #free(lock: string): Promise<void> {
    try {
      await this.#control.call((channel) => channel.deleteQueue(lock));
    } finally {
      this.#held.delete(lock);
    }
  }
}

import assert from 'node:assert/strict';
import { setImmediate as turn } from 'node:timers/promises';
import type { Message, Producer } from '../../index.ts';
import { range } from './expect.ts';
import type { Until } from './session.ts';

/** Sends numbered messages on many keys, and judges the order in which listeners run them. */
export class Ledger {
  readonly keys: readonly string[];
  readonly #until: Until;
  /** By key, how many messages have been finished in order. */
  readonly #finished = new Map<string, number>();
  readonly #running = new Map<string, Message<number>>();
  readonly #violations: string[] = [];
  #rounds = 0;

  constructor(keys: number, until: Until) {
    this.keys = range(keys).map((index) => `key-${index}`);
    this.#until = until;
  }

  /** Sends each key's next messages without waiting between the calls. */
  async send(producer: Producer<number>, rounds = 1): Promise<void> {
    const bodies = range(rounds, this.#rounds);
    this.#rounds += rounds;
    await Promise.all(bodies.flatMap((body) => this.keys.map((key) => producer.send(body, { key }))));
  }

  /** Keeps sending until `work` is done. */
  async sendDuring(producer: Producer<number>, work: () => Promise<void>): Promise<void> {
    const done = new AbortController();
    const load = async () => {
      while (!done.signal.aborted) {
        await this.send(producer);
        await this.#until('the listeners to keep up', () => done.signal.aborted || this.#behind() < 20);
        await turn();
      }
    };
    await Promise.all([load(), work().finally(() => done.abort())]);
  }

  /** A listener that does `work`, and notes any message that skips ahead of its key or overlaps another. */
  listener(work: (message: Message<number>) => unknown = () => turn()) {
    return async (message: Message<number>): Promise<void> => {
      const { body, key = '' } = message;
      const next = this.#finished.get(key) ?? 0;
      const rival = this.#running.get(key);
      if (body > next) this.#violations.push(`${key}: ${body} began before ${next} had finished`);
      if (rival && !rival.signal.aborted) this.#violations.push(`${key}: ${body} began while ${rival.body} ran`);
      this.#running.set(key, message);
      try {
        await work(message);
        this.#finished.set(key, Math.max(body + 1, this.#finished.get(key) ?? 0));
      } finally {
        if (this.#running.get(key) === message) this.#running.delete(key);
      }
    };
  }

  /** Waits for all that was sent, and fails on any violation. */
  async settle(): Promise<void> {
    await this.#until('every key to be finished', () => this.#violations.length > 0 || this.#behind() === 0);
    assert.deepEqual(this.#violations.slice(0, 5), []);
  }

  #behind(): number {
    return this.#rounds - Math.min(...this.keys.map((key) => this.#finished.get(key) ?? 0));
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import { leaseLost } from '../errors.ts';
import { RENEW_AFTER_MS, TRUST_LOCK_MS } from '../transport.ts';
import type { Brokers } from './brokers.ts';
import type { Fetched, Popped, QueueCalls } from './queue-calls.ts';

/** The broker turns a POP away while it serves any other request for that queue, which takes microseconds. */
const TRIES = 8;

/**
 * One unbroken stretch of having a queue's POP lock. The lock covers at most 32 messages, but while it lasts nobody else
 * reads the queue, so its holder may pull further and store the group's position itself.
 *
 * The lock can be renewed or given back only by a POP, and that needs a message at the group's position. So the
 * position is moved past the queue's last known message only by the acknowledgement that also unlocks it.
 */
export class Hold {
  /** The next message to read. */
  next: number;
  /** One past the queue's last known message. */
  end: number;
  released = false;
  readonly #calls: QueueCalls;
  #lock: Popped;
  #position: number;
  #turn: Promise<unknown> = Promise.resolve();

  constructor(calls: QueueCalls, popped: Popped) {
    this.#calls = calls;
    this.#lock = popped;
    this.#position = popped.first;
    this.next = popped.last + 1;
    this.end = Math.max(popped.end, this.next);
  }

  /** Whether these messages may be delivered, which they may not if the queue was unlocked while they were fetched. */
  extend({ messages, end }: Fetched): Promise<boolean> {
    return this.#inTurn(() => {
      this.next = messages.at(-1)!.offset + 1;
      this.end = Math.max(end, this.next);
    });
  }

  ack(offset: number): Promise<boolean> {
    return this.#inTurn(async () => {
      if (offset + 1 < this.end) return this.#moveTo(offset + 1);
      if (this.#position !== this.#lock.first || offset !== this.#lock.last) {
        await this.#moveTo(offset);
        await this.#relock();
      }
      await this.#calls.ack(this.#lock);
      this.released = true;
    });
  }

  /** Throws once the lock can no longer be trusted, even if a request is still under way. */
  async keep(): Promise<void> {
    this.#checkAge();
    if (this.#isDue()) await this.#inTurn(() => (this.#isDue() ? this.#relock() : undefined));
  }

  async giveBack(through?: Brokers): Promise<void> {
    await this.#turn;
    if (this.released) return;
    this.released = true;
    for (let tries = 1; tries <= TRIES && !(await this.#calls.giveBack(through)); tries++) await sleep(tries);
  }

  /** A POP writes back the position that it read, so nothing else may be under way beside one. */
  #inTurn(step: () => Promise<void> | void): Promise<boolean> {
    const result = this.#turn.then(async () => {
      if (this.released) return false;
      this.#checkAge();
      await step();
      return true;
    });
    this.#turn = result.catch(() => {});
    return result;
  }

  async #moveTo(position: number): Promise<void> {
    if (!(await this.#calls.offsets.moveTo(position))) throw leaseLost('the group was reset');
    this.#position = position;
  }

  async #relock(): Promise<void> {
    for (let tries = 1; tries <= TRIES; tries++) {
      const popped = await this.#calls.pop(1, 0);
      if (popped) {
        if (popped.first !== this.#position) throw leaseLost("the group's position was moved");
        this.#lock = popped;
        return;
      }
      await sleep(2 ** tries);
    }
    throw leaseLost('another member has it');
  }

  #isDue(): boolean {
    return performance.now() - this.#lock.askedAt > RENEW_AFTER_MS;
  }

  #checkAge(): void {
    if (performance.now() - this.#lock.askedAt > TRUST_LOCK_MS) throw leaseLost('its lock was not renewed in time');
  }
}

import { randomInt } from 'node:crypto';
import type { Control } from './control.ts';
import { replyCodes, unless } from './errors.ts';
import type { QueueSet } from './names.ts';

/**
 * A member's consumer priority for each partition; the broker gives a partition to the highest. Seat `n` outranks all
 * before it on an even share, taken from those that have the most. The rest it gets by chance, if their holders leave.
 */
export function priorities(seat: number | undefined, partitions: number): number[] {
  const shares = [Array.from({ length: partitions }, (_, partition) => partition)];
  for (let newcomer = 1; newcomer <= Math.min(seat ?? 0, partitions); newcomer++) {
    const take = () => shares.reduce((most, share) => (share.length > most.length ? share : most)).pop()!;
    shares.push(Array.from({ length: Math.floor(partitions / (newcomer + 1)) }, take));
  }
  const share = new Set(seat === undefined ? [] : shares[seat]);
  return Array.from({ length: partitions }, (_, partition) => (share.has(partition) ? seat! : -randomInt(1, 2 ** 31)));
}

export interface Seat {
  /** Unset for a user who may not declare queues, whose share is then left to chance. */
  readonly number: number | undefined;
  leave(): Promise<void>;
}

/** Numbers a group's members. A seat is an exclusive queue, which the broker frees when its connection ends. */
export class Seats {
  readonly #control: Control;
  /** The broker would let this connection declare its own queue again. */
  readonly #held = new Set<string>();

  constructor(control: Control) {
    this.#control = control;
  }

  async take(set: QueueSet): Promise<Seat> {
    let seat: Seat = { number: undefined, leave: () => Promise.resolve() };
    await unless(
      replyCodes.accessRefused,
      this.#lowestFree(set).then((free) => (seat = free)),
    );
    return seat;
  }

  async #lowestFree(set: QueueSet): Promise<Seat> {
    const options = { exclusive: true, durable: false, arguments: { 'x-queue-type': 'classic' } };
    for (let number = 0; ; number++) {
      const queue = set.seat(number);
      if (this.#held.has(queue)) continue;
      this.#held.add(queue);
      let taken = false;
      try {
        taken = await unless(
          replyCodes.locked,
          this.#control.call((channel) => channel.assertQueue(queue, options)),
        );
      } finally {
        if (!taken) this.#held.delete(queue);
      }
      if (taken) return { number, leave: () => this.#leave(queue) };
    }
  }

  async #leave(queue: string): Promise<void> {
    await this.#control.call((channel) => channel.deleteQueue(queue));
    this.#held.delete(queue);
  }
}

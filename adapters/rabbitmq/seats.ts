import { randomInt } from 'node:crypto';
import { replyCodes, unless } from './errors.ts';
import type { Locks } from './locks.ts';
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
  readonly number: number;
  readonly lock: AsyncDisposable;
}

/** The group's lowest free seat. A user who may not declare queues gets none, and a share by chance. */
export async function takeSeat(locks: Locks, set: QueueSet): Promise<Seat | undefined> {
  let seat: Seat | undefined;
  const search = async () => {
    for (let number = 0; !seat; number++) {
      const lock = await locks.tryTake(set.seat(number));
      seat = lock && { number, lock };
    }
  };
  await unless(replyCodes.accessRefused, search());
  return seat;
}

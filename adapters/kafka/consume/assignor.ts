/** Names the format of a claim and the rules below. Kafka keeps members of different protocols out of one group. */
export const PROTOCOL = 'redomq-1';

export interface Claim {
  readonly memberId: string;
  /** The partitions on which it may still run listeners, those that it would rather keep first. */
  readonly holds: readonly number[];
}

/**
 * Shares partitions evenly and moves as few as it can. A partition that must move goes to nobody at first: its holder
 * drains it, for as long as that takes, and asks for another round. So no two members ever hold one partition, and
 * the partitions that stay put never stop.
 */
export function assign(partitions: number, claims: readonly Claim[]): Map<string, number[]> {
  const held = new Set(claims.flatMap(({ holds }) => holds));
  const free = Array.from({ length: partitions }, (_, partition) => partition).filter((it) => !held.has(it));
  const ranked = claims.toSorted((a, b) => b.holds.length - a.holds.length);
  return new Map(
    ranked.map(({ memberId, holds }, rank) => {
      const share = Math.floor(partitions / claims.length) + (rank < partitions % claims.length ? 1 : 0);
      const kept = holds.filter((partition) => partition < partitions).slice(0, share);
      return [memberId, [...kept, ...free.splice(0, share - kept.length)]];
    }),
  );
}

/** Shares partitions evenly among members, and moves as few as it can. `owners` is by partition, as is the result. */
export function balance<M>(owners: readonly (M | undefined)[], members: readonly M[]): (M | undefined)[] {
  const shares = new Map(members.map((member) => [member, [] as number[]]));
  const free: number[] = [];
  owners.forEach((owner, partition) => (shares.get(owner as M) ?? free).push(partition));

  // Those who have most already get the shares that are one larger.
  const ranked = [...shares].sort(([, a], [, b]) => b.length - a.length);
  const dueTo = (rank: number) => Math.ceil((owners.length - rank) / members.length);
  ranked.forEach(([, share], rank) => free.push(...share.splice(dueTo(rank))));

  const balanced = owners.map((): M | undefined => undefined);
  ranked.forEach(([member, share], rank) => {
    for (const partition of [...share, ...free.splice(0, dueTo(rank) - share.length)]) balanced[partition] = member;
  });
  return balanced;
}

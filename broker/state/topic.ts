import type { Retention, Trim } from './changes.ts';
import { Partition } from './partition.ts';

export interface Group {
  readonly id: number;
  readonly name: string;
  readonly aside: boolean;
  /** By partition, the offset of the first record that the group has not acknowledged. */
  readonly positions: number[];
}

export class Topic {
  readonly id: number;
  readonly name: string;
  retention: Retention;
  readonly partitions: Partition[] = [];
  /** By id. */
  readonly groups = new Map<number, Group>();

  constructor(id: number, name: string, retention: Retention) {
    this.id = id;
    this.name = name;
    this.retention = retention;
  }

  get awaitsFirstGroup(): boolean {
    return this.groups.values().every(({ aside }) => aside);
  }

  groupNamed(name: string): Group | undefined {
    return this.groups.values().find((group) => group.name === name);
  }

  grow(partitions: number): void {
    while (this.partitions.length < partitions) {
      this.partitions.push(new Partition(this.id, this.partitions.length));
      for (const { positions } of this.groups.values()) positions.push(0);
    }
  }

  /** The oldest offset that some group has yet to acknowledge. The first group to come counts too, unless `asked`. */
  neededFrom(partition: Partition, asked = false): number {
    if (asked ? this.groups.size === 0 : this.awaitsFirstGroup) return partition.start;
    let needed = partition.end;
    for (const { positions } of this.groups.values()) needed = Math.min(needed, positions[partition.index]!);
    return needed;
  }

  /** The trims that would free what no group needs: all of it if `asked`, else as much as retention allows now. */
  trims(asked: boolean, now: number): Trim[] {
    const cutoff = asked ? Infinity : now - (this.retention ?? Infinity);
    const trims: Trim[] = [];
    for (const partition of this.partitions) {
      if (partition.start === partition.end) continue;
      const before = partition.expiredBefore(this.neededFrom(partition, asked), cutoff);
      if (before > partition.start)
        trims.push({ op: 'trim', topic: this.id, partition: partition.index, before, asked });
    }
    return trims;
  }
}

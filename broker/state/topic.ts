import type { Retention } from './changes.ts';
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
  readonly retention: Retention;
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

  /** The oldest offset that some group, or the first group to come, has yet to acknowledge. */
  neededFrom(partition: Partition): number {
    if (this.awaitsFirstGroup) return partition.start;
    let needed = partition.end;
    for (const { positions } of this.groups.values()) needed = Math.min(needed, positions[partition.index]!);
    return needed;
  }

  /** Never goes past what is needed. */
  trim(partition: Partition, before: number): void {
    partition.trim(Math.min(before, this.neededFrom(partition)));
  }
}

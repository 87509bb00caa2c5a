import { Catalog } from './catalog.ts';
import type { Append, Retention } from './changes.ts';
import { Partition, type Segment } from './partition.ts';
import { Topic, type Group } from './topic.ts';

/** A catalog as JSON, without its tails. It is stored as it is, so its shape is part of the format. */
export interface Snapshot {
  readonly nextId: number;
  readonly topics: readonly {
    readonly id: number;
    readonly name: string;
    readonly retention: Retention;
    readonly partitions: readonly { readonly segments: Segment[]; readonly end: number }[];
    readonly groups: readonly Group[];
  }[];
}

/** The snapshot shares arrays with the catalog, so it must be encoded before the next change. */
export function takeSnapshot(catalog: Catalog): { snapshot: Snapshot; changes: Append[] } {
  const topics = Array.from(catalog.topics.values(), ({ id, name, retention, partitions, groups }) => ({
    id,
    name,
    retention,
    partitions: partitions.map(({ segments, tailStart }) => ({ segments, end: tailStart })),
    groups: [...groups.values()],
  }));
  const changes = catalog
    .partitions()
    .flatMap(({ topic, index, tail }) =>
      tail.map(({ time, count, bytes }): Append => ({ op: 'append', topic, partition: index, time, count, bytes })),
    );
  return { snapshot: { nextId: catalog.nextId, topics }, changes };
}

export function restoreSnapshot({ nextId, topics }: Snapshot): Catalog {
  const catalog = new Catalog({ history: true });
  catalog.nextId = nextId;
  for (const { id, name, retention, partitions, groups } of topics) {
    const topic = catalog.add(new Topic(id, name, retention));
    for (const [index, { segments, end }] of partitions.entries()) {
      topic.partitions.push(new Partition(id, index, segments, end));
    }
    for (const group of groups) topic.groups.set(group.id, group);
  }
  return catalog;
}

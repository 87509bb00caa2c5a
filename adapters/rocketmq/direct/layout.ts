/** How many of a topic's queues each broker has. */
export type Layout = ReadonlyMap<string, number>;

/** RocketMQ's own notation for an ordered topic: `broker-a:4;broker-b:4`. */
export function formatLayout(layout: Layout): string {
  return [...layout].map(([broker, queues]) => `${broker}:${queues}`).join(';');
}

export function parseLayout(text: string | undefined): Layout {
  return new Map(text?.matchAll(/([^:;]+):(\d+)/g).map(([, broker, queues]) => [broker!, Number(queues)]));
}

/** Adds queues, each to the broker that has the fewest, until there are this many. */
export function spread(layout: Layout, partitions: number): Layout {
  const counts = [...layout].sort(([a], [b]) => (a < b ? -1 : 1));
  for (let total = counts.reduce((sum, [, queues]) => sum + queues, 0); total < partitions; total++) {
    counts.reduce((fewest, entry) => (entry[1] < fewest[1] ? entry : fewest))[1]++;
  }
  return new Map(counts.filter(([, queues]) => queues > 0));
}

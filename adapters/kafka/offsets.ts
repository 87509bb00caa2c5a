import type { GroupSpec } from '../../core/ports/index.ts';
import type { Cluster, Route } from './cluster.ts';
import { check, is, onceSettled, refusal } from './errors.ts';
import type { Link } from './link.ts';
import { asReader } from './protocol.ts';

/** By partition. */
export type Offsets = Map<number, number>;

/** Who commits. The broker refuses a generation that has passed. */
export interface Committer {
  readonly groupId: string;
  readonly memberId: string;
  readonly groupGenerationId: number;
}

const TIMESTAMPS = { earliest: -2, latest: -1 };

export async function listOffsets(
  cluster: Cluster,
  { topic, leaders }: Route,
  end: GroupSpec['from'],
  signal: AbortSignal,
  wanted: Iterable<number> = leaders.keys(),
): Promise<Offsets> {
  const action = `list the offsets of topic "${topic}"`;
  const byLeader = Map.groupBy(wanted, (partition) => leaders[partition]);
  const answers = [...byLeader].map(async ([leader, led]) => {
    if (!leader) throw refusal('LEADER_NOT_AVAILABLE', action);
    const partitions = led.map((partition) => ({ partition, timestamp: TIMESTAMPS[end] }));
    const answer = await cluster
      .link(leader)
      .call('ListOffsets', { ...asReader, topics: [{ topic, partitions }] }, signal);
    return answer.responses[0].partitions;
  });
  return offsetsIn((await Promise.all(answers)).flat(), action);
}

/** Leaves out the partitions for which nothing was committed. */
export async function committedOffsets(
  coordinator: Link,
  groupId: string,
  topic: string,
  wanted: Iterable<number>,
  signal: AbortSignal,
): Promise<Offsets> {
  const action = `read the offsets of group "${groupId}"`;
  const partitions = Array.from(wanted, (partition) => ({ partition }));
  const answer = await coordinator.call('OffsetFetch', { groupId, topics: [{ topic, partitions }] }, signal);
  check(answer, action);
  return offsetsIn(answer.responses[0].partitions, action);
}

/** Resolves to Kafka's error number, or 0. */
export async function commitOffsets(
  coordinator: Link,
  committer: Committer,
  topic: string,
  offsets: Offsets,
  signal: AbortSignal,
): Promise<number> {
  const partitions = [...offsets].map(([partition, offset]) => ({ partition, offset }));
  const answer = await coordinator.call('OffsetCommit', { ...committer, topics: [{ topic, partitions }] }, signal);
  return answer.responses[0].partitions.find(({ errorCode }) => errorCode !== 0)?.errorCode ?? 0;
}

/** A group exists once it has an offset. Committing the start fixes it, whenever the first member comes. */
export function ensureGroup(
  cluster: Cluster,
  topic: string,
  groupId: string,
  from: GroupSpec['from'],
  signal: AbortSignal,
): Promise<void> {
  return onceSettled(signal, async () => {
    const route = await cluster.route(topic, signal);
    const coordinator = cluster.link(await cluster.coordinator(groupId, signal));
    const exists = async () =>
      (await committedOffsets(coordinator, groupId, topic, route.leaders.keys(), signal)).size > 0;
    if (await exists()) return;
    const start = await listOffsets(cluster, route, from, signal);
    // Kafka has no conditional commit. If the group is still missing now, no rival has resolved yet, so these offsets
    // lie before all that was sent after one did: overwriting a rival's skips nothing.
    if (await exists()) return;
    const outsider = { groupId, memberId: '', groupGenerationId: -1 };
    const errorCode = await commitOffsets(coordinator, outsider, topic, start, signal);
    // An outsider may not commit for a group that has members, and such a group exists.
    if (!is(errorCode, 'UNKNOWN_MEMBER_ID')) check({ errorCode }, `create group "${groupId}"`);
  });
}

function offsetsIn(answers: { partition: number; errorCode: number; offset: string }[], action: string): Offsets {
  for (const answer of answers) check(answer, action);
  return new Map(answers.filter(({ offset }) => +offset >= 0).map(({ partition, offset }) => [partition, +offset]));
}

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

/** Commits without being a member, which Kafka refuses as `UNKNOWN_MEMBER_ID` while the group has any. */
export function outsiderTo(groupId: string): Committer {
  return { groupId, memberId: '', groupGenerationId: -1 };
}

const TIMESTAMPS = { earliest: -2, latest: -1 };

/** For a time, it leaves out the partitions that hold nothing so late. */
export async function listOffsets(
  cluster: Cluster,
  route: Route,
  at: GroupSpec['from'] | number,
  signal: AbortSignal,
  wanted: Iterable<number> = route.leaders.keys(),
): Promise<Offsets> {
  const action = `list the offsets of topic "${route.topic}"`;
  // Negative times are Kafka's names for the ends of the log.
  const timestamp = typeof at === 'number' ? Math.max(0, Math.ceil(at)) : TIMESTAMPS[at];
  const answers = await askLeaders(cluster, route, wanted, action, async (leader, led) => {
    const topics = [{ topic: route.topic, partitions: led.map((partition) => ({ partition, timestamp })) }] satisfies [
      unknown,
    ];
    return (await leader.call('ListOffsets', { ...asReader, topics }, signal)).responses[0].partitions;
  });
  return offsetsIn(answers, action);
}

/** Puts one question to each leader, about those of the partitions that it leads. */
export async function askLeaders<Answer>(
  cluster: Cluster,
  { leaders }: Route,
  partitions: Iterable<number>,
  action: string,
  ask: (leader: Link, led: number[]) => Promise<Answer[]>,
): Promise<Answer[]> {
  const answers = [...Map.groupBy(partitions, (partition) => leaders[partition])].map(async ([leader, led]) => {
    if (!leader) throw refusal('LEADER_NOT_AVAILABLE', action);
    return ask(cluster.link(leader), led);
  });
  return (await Promise.all(answers)).flat();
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
    const errorCode = await commitOffsets(coordinator, outsiderTo(groupId), topic, start, signal);
    // A group that has members exists.
    if (!is(errorCode, 'UNKNOWN_MEMBER_ID')) check({ errorCode }, `create group "${groupId}"`);
  });
}

function offsetsIn(answers: { partition: number; errorCode: number; offset: string }[], action: string): Offsets {
  for (const answer of answers) check(answer, action);
  return new Map(answers.filter(({ offset }) => +offset >= 0).map(({ partition, offset }) => [partition, +offset]));
}

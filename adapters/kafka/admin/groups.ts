import type { Admin } from '../../../core/ports/index.ts';
import type { Cluster, Route } from '../cluster.ts';
import { check, is, refusal } from '../errors.ts';
import type { Link } from '../link.ts';
import { groupIdOf } from '../names.ts';
import { commitOffsets, committedOffsets, listOffsets, type Offsets, outsiderTo } from '../offsets.ts';
import { withTopic } from '../topics.ts';

interface Group {
  readonly route: Route;
  readonly groupId: string;
  readonly coordinator: Link;
  readonly committed: Offsets;
}

export function groupAdmin(cluster: Cluster): Pick<Admin, 'members' | 'seek' | 'deleteGroup' | 'lag'> {
  function withGroup<T>(name: string, group: string, signal: AbortSignal, work: (group: Group) => Promise<T>) {
    return withTopic(cluster, name, signal, async (route) => {
      const groupId = groupIdOf(name, group);
      const coordinator = cluster.link(await cluster.coordinator(groupId, signal));
      const committed = await committedOffsets(coordinator, groupId, route.topic, route.leaders.keys(), signal);
      if (committed.size === 0) throw refusal('GROUP_ID_NOT_FOUND', `find group "${groupId}"`);
      return work({ route, groupId, coordinator, committed });
    });
  }

  return {
    members: (name, group, signal) =>
      withGroup(name, group, signal, async ({ route, groupId, coordinator }) => {
        const [answer] = (await coordinator.call('DescribeGroups', { groupIds: [groupId] }, signal)).groups;
        check(answer, `describe group "${groupId}"`);
        // During a round the coordinator names the members without their partitions.
        return answer.members.map(({ memberId: id, memberAssignment: bytes }) => ({
          id,
          partitions:
            bytes.length > 0
              ? cluster.client.assignment.decode(route.topic, bytes).toSorted((a, b) => a - b)
              : undefined,
        }));
      }),

    seek: (name, group, to, signal) =>
      withGroup(name, group, signal, async ({ route, groupId, coordinator }) => {
        const action = `move group "${groupId}"`;
        // The end is read before the time, so that a message that is sent between the two is not passed over.
        const ends = await listOffsets(cluster, route, to === 'start' ? 'earliest' : 'latest', signal);
        const offsets = new Map([
          ...ends,
          ...(typeof to === 'number' ? await listOffsets(cluster, route, to, signal) : []),
        ]);
        const errorCode = await commitOffsets(coordinator, outsiderTo(groupId), route.topic, offsets, signal);
        if (is(errorCode, 'UNKNOWN_MEMBER_ID')) throw refusal('NON_EMPTY_GROUP', action);
        check({ errorCode }, action);
      }),

    deleteGroup: (name, group, signal) =>
      withGroup(name, group, signal, async ({ groupId, coordinator }) => {
        check((await coordinator.call('DeleteGroups', [groupId], signal)).results[0], `delete group "${groupId}"`);
      }),

    lag: (name, group, signal) =>
      withGroup(name, group, signal, async ({ route, committed }) => {
        const oldest = await listOffsets(cluster, route, 'earliest', signal);
        const newest = await listOffsets(cluster, route, 'latest', signal);
        return route.leaders.map((_, partition) => {
          const position = Math.max(oldest.get(partition)!, committed.get(partition) ?? 0);
          return Math.max(0, newest.get(partition)! - position);
        });
      }),
  };
}

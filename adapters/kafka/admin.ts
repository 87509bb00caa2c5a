import type { Admin } from '../../core/ports/index.ts';
import type { Cluster, Route } from './cluster.ts';
import { check, is, onceSettled, refusal, topicNotFound } from './errors.ts';
import { aliasOf, groupIdOf, libraryNameOf, parseGroupId } from './names.ts';
import { committedOffsets, listOffsets } from './offsets.ts';
import { BROKER_TIMEOUT as timeout } from './protocol.ts';
import { awaitPartitions, findTopic } from './topics.ts';

export function adminOf(cluster: Cluster): Admin {
  function withTopic<T>(name: string, signal: AbortSignal, work: (route: Route) => Promise<T>): Promise<T> {
    return onceSettled(signal, async () => {
      const route = await findTopic(cluster, name, signal);
      if (!route) throw topicNotFound(name);
      return work(route);
    });
  }

  /** Each broker knows only the groups that it coordinates. */
  async function allGroups(signal: AbortSignal): Promise<{ topic: string; group: string }[]> {
    const brokers = await cluster.brokers(signal);
    const answers = await Promise.all(brokers.map((at) => cluster.link(at).call('ListGroups', undefined, signal)));
    for (const answer of answers) check(answer, 'list groups');
    return answers.flatMap(({ groups }) => groups.flatMap(({ groupId }) => parseGroupId(groupId) ?? []));
  }

  async function groupsOf(name: string, signal: AbortSignal): Promise<string[]> {
    return (await allGroups(signal)).filter(({ topic }) => topic === name).map(({ group }) => group);
  }

  async function offsetsOf({ topic, leaders }: Route, groupId: string, signal: AbortSignal) {
    const coordinator = cluster.link(await cluster.coordinator(groupId, signal));
    return committedOffsets(coordinator, groupId, topic, leaders.keys(), signal);
  }

  async function removeGroup(groupId: string, signal: AbortSignal) {
    const coordinator = cluster.link(await cluster.coordinator(groupId, signal));
    return (await coordinator.call('DeleteGroups', [groupId], signal)).results[0];
  }

  return {
    listTopics: (signal) =>
      onceSettled(signal, async () => {
        // An alias that was cut short does not hold the topic's name, but the ids of its groups do.
        const byAlias = new Map((await allGroups(signal)).map(({ topic }) => [aliasOf(topic), topic]));
        const names = (await cluster.topics(signal)).flatMap((it) => libraryNameOf(it) ?? byAlias.get(it) ?? []);
        return [...new Set(names)].toSorted();
      }),

    describeTopic: (name, signal) =>
      withTopic(name, signal, async (route) => {
        // A group outlives its offsets for a while, as when the topic was deleted and made again.
        const listed = await groupsOf(name, signal);
        const offsets = await Promise.all(listed.map((group) => offsetsOf(route, groupIdOf(name, group), signal)));
        return { partitions: route.leaders.length, groups: listed.filter((_, i) => offsets[i]!.size > 0).toSorted() };
      }),

    growTopic: (name, count, signal) =>
      withTopic(name, signal, async ({ topic, leaders }) => {
        if (leaders.length >= count) return;
        const controller = await cluster.controller(signal);
        const answer = await controller.call(
          'CreatePartitions',
          { topicPartitions: [{ topic, count }], timeout },
          signal,
        );
        // A rival may have grown it first.
        const [outcome] = answer.topicErrors;
        if (!is(outcome.errorCode, 'INVALID_PARTITIONS')) check(outcome, `grow topic "${topic}"`);
        await awaitPartitions(cluster, topic, count, signal);
      }),

    async deleteTopic(name, signal) {
      const deleted = await withTopic(name, signal, async ({ topic }) => {
        const controller = await cluster.controller(signal);
        const answer = await controller.call('DeleteTopics', { topics: [topic], timeout }, signal);
        check(answer.topicErrors[0], `delete topic "${topic}"`);
        return topic;
      });
      await onceSettled(signal, async () => {
        if (await cluster.find(deleted, signal)) throw refusal('REQUEST_TIMED_OUT', `delete topic "${deleted}"`);
        for (const group of await groupsOf(name, signal)) {
          // Kafka itself drops the offsets of a group that still has members.
          const answer = await removeGroup(groupIdOf(name, group), signal);
          if (!is(answer.errorCode, 'NON_EMPTY_GROUP', 'GROUP_ID_NOT_FOUND')) check(answer, `delete group "${group}"`);
        }
      });
    },

    deleteGroup: (name, group, signal) =>
      withTopic(name, signal, async () => {
        const groupId = groupIdOf(name, group);
        check(await removeGroup(groupId, signal), `delete group "${groupId}"`);
      }),

    lag: (name, group, signal) =>
      withTopic(name, signal, async (route) => {
        const groupId = groupIdOf(name, group);
        const committed = await offsetsOf(route, groupId, signal);
        if (committed.size === 0) throw refusal('GROUP_ID_NOT_FOUND', `find group "${groupId}"`);
        const oldest = await listOffsets(cluster, route, 'earliest', signal);
        const newest = await listOffsets(cluster, route, 'latest', signal);
        return route.leaders.map((_, p) =>
          Math.max(0, newest.get(p)! - Math.max(oldest.get(p)!, committed.get(p) ?? 0)),
        );
      }),
  };
}

import type { Admin } from '../../../core/ports/index.ts';
import type { Cluster, Route } from '../cluster.ts';
import { check, is, onceSettled, refusal } from '../errors.ts';
import type { Link } from '../link.ts';
import { aliasOf, libraryNameOf, parseGroupId } from '../names.ts';
import { askLeaders, committedOffsets } from '../offsets.ts';
import { BROKER_TIMEOUT as timeout } from '../protocol.ts';
import { awaitPartitions, retentionConfigs, withTopic } from '../topics.ts';

type TopicAdmin = Pick<Admin, 'listTopics' | 'describeTopic' | 'growTopic' | 'deleteTopic' | 'setRetention' | 'trim'>;

const OFFSETS_TOPIC = '__consumer_offsets';

/** `topic` and `group` are the library's names, which another client's group lacks. */
interface Listed {
  readonly groupId: string;
  readonly coordinator: Link;
  readonly topic?: string;
  readonly group?: string;
}

export function topicAdmin(cluster: Cluster): TopicAdmin {
  /** Each broker knows only the groups that it coordinates. */
  async function allGroups(signal: AbortSignal): Promise<Listed[]> {
    // Groups without a live coordinator would be missing from the list, and taken for groups that need nothing.
    const store = await cluster.findIfAllowed(OFFSETS_TOPIC, signal);
    if (store?.leaders.includes(undefined)) throw refusal('COORDINATOR_NOT_AVAILABLE', 'list groups');
    const lists = (await cluster.brokers(signal)).map(async (broker) => {
      const coordinator = cluster.link(broker);
      const answer = await coordinator.call('ListGroups', undefined, signal);
      check(answer, 'list groups');
      return answer.groups.map(({ groupId }) => ({ groupId, coordinator, ...parseGroupId(groupId) }));
    });
    return (await Promise.all(lists)).flat();
  }

  const groupsOf = async (name: string, signal: AbortSignal) =>
    (await allGroups(signal)).filter(({ topic }) => topic === name);

  /** Those that have offsets in the topic. One after another, since a cluster may have thousands. */
  async function readersOf({ topic, leaders }: Route, groups: Listed[], signal: AbortSignal) {
    const readers = [];
    for (const { coordinator, groupId, group } of groups) {
      const offsets = await committedOffsets(coordinator, groupId, topic, leaders.keys(), signal);
      if (offsets.size > 0) readers.push({ group, offsets });
    }
    return readers;
  }

  return {
    listTopics: (signal) =>
      onceSettled(signal, async () => {
        // An alias that was cut short does not hold the topic's name, but the ids of its groups do.
        const grouped = (await allGroups(signal)).flatMap(({ topic }) => topic ?? []);
        const byAlias = new Map(grouped.map((name) => [aliasOf(name), name]));
        const names = (await cluster.topics(signal)).flatMap((it) => libraryNameOf(it) ?? byAlias.get(it) ?? []);
        return [...new Set(names)].toSorted();
      }),

    describeTopic: (name, signal) =>
      withTopic(cluster, name, signal, async (route) => {
        // A group outlives its offsets for a while, as when the topic was deleted and made again.
        const readers = await readersOf(route, await groupsOf(name, signal), signal);
        return { partitions: route.leaders.length, groups: readers.map(({ group }) => group!).toSorted() };
      }),

    growTopic: (name, count, signal) =>
      withTopic(cluster, name, signal, async ({ topic, leaders }) => {
        if (leaders.length >= count) return;
        const request = { topicPartitions: [{ topic, count }], timeout };
        const controller = await cluster.controller(signal);
        const [answer] = (await controller.call('CreatePartitions', request, signal)).topicErrors;
        // A rival may have grown it first.
        if (!is(answer.errorCode, 'INVALID_PARTITIONS')) check(answer, `grow topic "${topic}"`);
        await awaitPartitions(cluster, topic, count, signal);
      }),

    async deleteTopic(name, signal) {
      const deleted = await withTopic(cluster, name, signal, async ({ topic }) => {
        const controller = await cluster.controller(signal);
        const answer = await controller.call('DeleteTopics', { topics: [topic], timeout }, signal);
        check(answer.topicErrors[0], `delete topic "${topic}"`);
        return topic;
      });
      await onceSettled(signal, async () => {
        if (await cluster.find(deleted, signal)) throw refusal('REQUEST_TIMED_OUT', `delete topic "${deleted}"`);
        for (const { coordinator, groupId } of await groupsOf(name, signal)) {
          // Kafka itself drops the offsets of a group that still has members.
          const [answer] = (await coordinator.call('DeleteGroups', [groupId], signal)).results;
          if (!is(answer.errorCode, 'NON_EMPTY_GROUP', 'GROUP_ID_NOT_FOUND'))
            check(answer, `delete group "${groupId}"`);
        }
      });
    },

    setRetention: (name, retention, signal) =>
      withTopic(cluster, name, signal, async ({ topic }) => {
        const request = { topic, configEntries: retentionConfigs(retention) };
        check(await cluster.ask('IncrementalAlterConfigs', request, signal), `set the retention of topic "${topic}"`);
      }),

    trim: (name, signal) =>
      withTopic(cluster, name, signal, async (route) => {
        const { topic, leaders } = route;
        const action = `trim topic "${topic}"`;
        // The groups of other clients count too.
        const readers = await readersOf(route, await allGroups(signal), signal);
        if (readers.length === 0) return;
        const slowest = (partition: number) => Math.min(...readers.map(({ offsets }) => offsets.get(partition) ?? 0));
        const answers = await askLeaders(cluster, route, leaders.keys(), action, async (leader, led) => {
          const partitions = led.map((partition) => ({ partition, offset: slowest(partition) }));
          return (await leader.call('DeleteRecords', { topics: [{ topic, partitions }], timeout }, signal)).topics[0]
            .partitions;
        });
        // A compacted topic cannot be trimmed, and a group beyond the end of the log will read it all again.
        for (const answer of answers)
          if (!is(answer.errorCode, 'POLICY_VIOLATION', 'OFFSET_OUT_OF_RANGE')) check(answer, action);
      }),
  };
}

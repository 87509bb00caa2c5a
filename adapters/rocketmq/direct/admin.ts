import { type Admin, RedomqError } from '../../../core/ports/index.ts';
import { call } from '../call.ts';
import { nativeGroup } from '../names.ts';
import { brokersOf, type Route } from '../transport.ts';
import type { Brokers } from './brokers.ts';
import { type Frame, parseBody } from './frame.ts';
import type { Groups } from './groups.ts';
import { recallNames } from './long-names.ts';
import type { NameServers } from './name-servers.ts';
import { describeMembers } from './roster.ts';
import type { Topics } from './topics.ts';

export function directAdmin(nameServers: NameServers, brokers: Brokers, topics: Topics, groups: Groups): Admin {
  const topicList = (reply: Frame) => parseBody<{ topicList: string[] }>(reply).topicList;

  async function deleteGroup(route: Route, name: string): Promise<void> {
    await groups.delete(route, name);
    // The broker makes this topic for every group that has had a member.
    await topics.deleteNative(`%RETRY%${nativeGroup(route.name, name)}`, brokersOf(route));
  }

  function onGroup<T>(topic: string, group: string, signal: AbortSignal, work: (route: Route) => Promise<T>) {
    return call(signal, async () => {
      const route = await topics.require(topic);
      await groups.require(route, group);
      return work(route);
    });
  }

  return {
    listTopics: (signal) =>
      call(signal, async () => {
        const masters = await topics.masters();
        const replies = await Promise.all(masters.map((broker) => brokers.request(broker, 'systemTopics', {})));
        const system = new Set(replies.flatMap(topicList));
        const all = topicList(await nameServers.ask('topics', {}));
        const natives = all.filter((topic) => !system.has(topic) && !/^(%|rmq_sys_)/.test(topic));
        return (await recallNames(nameServers, natives)).sort();
      }),

    describeTopic: (topic, signal) =>
      call(signal, async () => {
        const route = await topics.require(topic);
        return { partitions: route.queues.length, groups: await groups.list(route) };
      }),

    growTopic: (topic, partitions, signal) =>
      call(signal, () =>
        topics.grow(topic, partitions, signal, async (grown) => {
          for (const name of await groups.list(grown))
            await groups.fixStart(grown, nativeGroup(topic, name), 'earliest');
        }),
      ),

    deleteTopic: (topic, signal) =>
      call(signal, async () => {
        const route = await topics.require(topic);
        for (const name of await groups.list(route)) await deleteGroup(route, name);
        await topics.delete(route);
      }),

    setRetention(topic) {
      const message = `Topic "${topic}" cannot have a retention of its own on RocketMQ. Set fileReservedTime on the brokers.`;
      return Promise.reject(new RedomqError('UNSUPPORTED', message));
    },

    // All topics share one log, from which the broker deletes only by age.
    trim: (topic, signal) => call(signal, async () => void (await topics.require(topic))),

    members: (topic, group, signal) =>
      onGroup(topic, group, signal, (route) => describeMembers(brokers, route, nativeGroup(topic, group))),
    seek: (topic, group, to, signal) => onGroup(topic, group, signal, (route) => groups.seek(route, group, to)),
    deleteGroup: (topic, group, signal) => onGroup(topic, group, signal, (route) => deleteGroup(route, group)),
    lag: (topic, group, signal) => onGroup(topic, group, signal, (route) => groups.lag(route, group)),
  };
}

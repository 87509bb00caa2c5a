import { RedomqError, type Admin, type Member, type TopicDescription } from '../../core/ports/index.ts';
import { portCall, topicNotFound } from './errors.ts';
import type { Groups } from './groups.ts';
import { TopicNames, type QueueSet } from './names.ts';
import type { Tools, Topics } from './topics.ts';

export class RabbitAdmin implements Admin {
  readonly #tools: Tools;
  readonly #topics: Topics;
  readonly #groups: Groups;

  constructor(tools: Tools, topics: Topics, groups: Groups) {
    this.#tools = tools;
    this.#topics = topics;
    this.#groups = groups;
  }

  listTopics(signal: AbortSignal): Promise<string[]> {
    return portCall('Cannot list topics', signal, async () => {
      const { catalog, control } = this.#tools;
      const begun = [...(await catalog.topics())];
      const made = await Promise.all(begun.map((topic) => control.hasExchange(new TopicNames(topic).made)));
      return begun.filter((_, index) => made[index]);
    });
  }

  describeTopic(topic: string, signal: AbortSignal): Promise<TopicDescription> {
    const names = new TopicNames(topic);
    return portCall(`Cannot describe topic "${topic}"`, signal, async () => ({
      partitions: await this.#topics.require(names),
      groups: [...(await this.#groups.list(names)).keys()],
    }));
  }

  growTopic(topic: string, partitions: number, signal: AbortSignal): Promise<void> {
    return portCall(`Cannot grow topic "${topic}"`, signal, () => this.#topics.grow(new TopicNames(topic), partitions));
  }

  deleteTopic(topic: string, signal: AbortSignal): Promise<void> {
    return portCall(`Cannot delete topic "${topic}"`, signal, async () => {
      const { control, sets, catalog } = this.#tools;
      const names = new TopicNames(topic);
      // By the registers, which also tell of a topic that is half made or half deleted.
      const counts: number[] = [];
      const partitions = await this.#topics.finalCount(names, 0, counts);
      if (partitions === 0) throw topicNotFound(topic);
      const groups = [...(await catalog.groups(topic)).keys()];

      // From here on sends fail, and the markers are gone.
      await control.deleteExchanges(names.exchange);
      const queues = [names.firstQueues, ...groups.map((group) => names.asLaterGroup(group).queues)];
      await Promise.all(queues.map((set) => sets.drop(set, partitions)));
      await control.deleteExchanges(names.claim, names.spent, names.copies);
      for (const count of counts.toReversed()) await control.deleteExchanges(names.successor(count));
      // A client that made the topic anew meanwhile has lost parts of it, and must start over.
      await control.deleteExchanges(names.exchange);
    });
  }

  deleteGroup(topic: string, group: string, signal: AbortSignal): Promise<void> {
    return portCall(`Cannot delete group "${group}" of topic "${topic}"`, signal, () =>
      this.#groups.delete(new TopicNames(topic), group),
    );
  }

  setRetention(topic: string, retention: number, signal: AbortSignal): Promise<void> {
    return portCall(`Cannot set the retention of topic "${topic}"`, signal, async () => {
      await this.#topics.require(new TopicNames(topic));
      if (retention !== Infinity) throw noHistory(topic, 'set a retention');
    });
  }

  trim(topic: string, signal: AbortSignal): Promise<void> {
    return portCall(`Cannot trim topic "${topic}"`, signal, () => this.#groups.trim(new TopicNames(topic)));
  }

  /** The broker counts only a queue's active consumer, so any number of members shows as one. */
  members(topic: string, group: string, signal: AbortSignal): Promise<Member[]> {
    return this.#onQueues('list the members of', topic, group, signal, async (queues, partitions) => {
      const states = await this.#tools.sets.inspect(queues, partitions);
      return states.some(({ consumerCount }) => consumerCount > 0) ? [{ id: undefined, partitions: undefined }] : [];
    });
  }

  seek(topic: string, group: string, to: 'start' | 'end' | number, signal: AbortSignal): Promise<void> {
    return this.#onQueues('move', topic, group, signal, (queues, partitions) => {
      if (to !== 'end') throw noHistory(topic, "seek anywhere but to the 'end'");
      return this.#tools.sets.purge(queues, partitions);
    });
  }

  lag(topic: string, group: string, signal: AbortSignal): Promise<number[]> {
    return this.#onQueues('read the lag of', topic, group, signal, async (queues, partitions) =>
      (await this.#tools.sets.inspect(queues, partitions)).map(({ messageCount }) => messageCount),
    );
  }

  #onQueues<T>(
    verb: string,
    topic: string,
    group: string,
    signal: AbortSignal,
    work: (queues: QueueSet, partitions: number) => Promise<T>,
  ): Promise<T> {
    return portCall(`Cannot ${verb} group "${group}" of topic "${topic}"`, signal, async () => {
      const names = new TopicNames(topic);
      const { queues } = await this.#groups.require(names, group);
      return work(queues, await this.#topics.require(names));
    });
  }
}

function noHistory(topic: string, wish: string): RedomqError {
  const reason = 'RabbitMQ keeps a message until it is acknowledged, and no longer';
  return new RedomqError('UNSUPPORTED', `${reason}, so on topic "${topic}" you cannot ${wish}.`);
}

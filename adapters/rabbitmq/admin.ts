import type { Admin, TopicDescription } from '../../core/ports/index.ts';
import { portCall, topicNotFound } from './errors.ts';
import type { Groups } from './groups.ts';
import { TopicNames } from './names.ts';
import { eachPartition } from './queue-sets.ts';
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

  lag(topic: string, group: string, signal: AbortSignal): Promise<number[]> {
    return portCall(`Cannot read the lag of group "${group}" of topic "${topic}"`, signal, async () => {
      const names = new TopicNames(topic);
      const { queues } = await this.#groups.require(names, group);
      return eachPartition(await this.#topics.require(names), async (partition) => {
        const { messageCount } = await this.#tools.control.call((channel) =>
          channel.checkQueue(queues.queue(partition)),
        );
        return messageCount;
      });
    });
  }
}

import type { GroupSpec } from '../../core/ports/index.ts';
import type { Change } from './changes.ts';
import type { Partition } from './partition.ts';
import { Topic } from './topic.ts';

/**
 * A broker's whole state. It moves only by changes that are already stored, and depends on nothing but their order, so
 * replaying them rebuilds it. A change that an earlier one has made pointless does nothing.
 */
export class Catalog {
  /** Whether records stay once every group has acknowledged them. */
  readonly history: boolean;
  /** By id. */
  readonly topics = new Map<number, Topic>();
  readonly #topicsByName = new Map<string, Topic>();
  nextId = 1;

  constructor({ history }: { history: boolean }) {
    this.history = history;
  }

  topicNamed(name: string): Topic | undefined {
    return this.#topicsByName.get(name);
  }

  partitions(): Partition[] {
    return [...this.topics.values()].flatMap(({ partitions }) => partitions);
  }

  add(topic: Topic): Topic {
    this.topics.set(topic.id, topic);
    this.#topicsByName.set(topic.name, topic);
    return topic;
  }

  apply(change: Change): void {
    if (change.op === 'createTopic') {
      if (this.topicNamed(change.name)) return;
      return this.add(new Topic(this.nextId++, change.name, change.retention)).grow(change.partitions);
    }
    const topic = this.topics.get(change.topic);
    if (!topic) return;
    switch (change.op) {
      case 'append':
        return topic.partitions[change.partition]!.append(change);
      case 'ack': {
        const positions = topic.groups.get(change.group)?.positions;
        if (positions) positions[change.partition] = Math.max(positions[change.partition]!, change.next);
        return this.#freeUnneeded(topic, [topic.partitions[change.partition]!]);
      }
      case 'seek': {
        const positions = topic.groups.get(change.group)?.positions ?? [];
        change.positions.forEach((to, index) => (positions[index] = Math.max(to, topic.partitions[index]!.start)));
        return this.#freeUnneeded(topic);
      }
      case 'trim': {
        // All or nothing: how far a part of it went would depend on checkpoints, which a replay does not repeat.
        const partition = topic.partitions[change.partition]!;
        if (change.before <= topic.neededFrom(partition, change.asked)) partition.trim(change.before);
        return;
      }
      case 'setRetention':
        topic.retention = change.retention;
        return;
      case 'growTopic':
        return topic.grow(change.partitions);
      case 'deleteTopic':
        this.topics.delete(topic.id);
        this.#topicsByName.delete(topic.name);
        return;
      case 'createGroup':
        this.#createGroup(topic, change);
        return this.#freeUnneeded(topic);
      case 'deleteGroup': {
        // What the last group leaves behind goes with it, and does not pass for what awaits a first group.
        topic.groups.get(change.group)?.positions.fill(Infinity);
        this.#freeUnneeded(topic);
        topic.groups.delete(change.group);
      }
    }
  }

  #createGroup(topic: Topic, { name, from, aside }: GroupSpec): void {
    if (topic.groupNamed(name)) return;
    const getsOlder = from === 'earliest' && (this.history || (!aside && topic.awaitsFirstGroup));
    const positions = topic.partitions.map(({ start, end }) => (getsOlder ? start : end));
    const id = this.nextId++;
    topic.groups.set(id, { id, name, aside, positions });
  }

  #freeUnneeded(topic: Topic, partitions = topic.partitions): void {
    if (!this.history) for (const partition of partitions) partition.trim(topic.neededFrom(partition));
  }
}

import { RedomqError, type GroupSpec, type TopicSpec } from '../../core/ports/index.ts';
import type { Batch } from '../batch.ts';
import type { Append, Retention } from '../state/changes.ts';
import type { Group, Topic } from '../state/topic.ts';
import { closedError, throwIfStopped, type Storage } from '../storage.ts';
import { Coordinator } from './coordinator.ts';
import type { Member } from './member.ts';

const defaultRetention = 7 * 24 * 60 * 60 * 1000;

/** The broker: topics, groups and their members, over any storage. Batches pass through it unread. */
export class Engine implements AsyncDisposable {
  readonly #storage: Storage;
  readonly #coordinators = new Map<Group, Coordinator>();
  #closed = false;

  constructor(storage: Storage) {
    this.#storage = storage;
    storage.stopped.addEventListener('abort', () => this.#dissolveAll(storage.stopped.reason as RedomqError));
  }

  get history(): boolean {
    return this.#storage.catalog.history;
  }

  topics(): Topic[] {
    return [...this.#open.catalog.topics.values()];
  }

  hasTopic(name: string): boolean {
    return this.#open.catalog.topicNamed(name) !== undefined;
  }

  topic(name: string): Topic {
    const topic = this.#open.catalog.topicNamed(name);
    if (!topic) throw topicNotFound(name);
    return topic;
  }

  group(topic: Topic, name: string): Group {
    const group = this.#existing(topic).groupNamed(name);
    if (!group) throw groupNotFound(topic, name);
    return group;
  }

  async openTopic(spec: Pick<TopicSpec, 'name' | 'partitions' | 'autoCreate' | 'retention'>): Promise<Topic> {
    const { name, partitions, autoCreate, retention = defaultRetention } = spec;
    if (autoCreate && !this.hasTopic(name)) {
      await this.#open.commit([{ op: 'createTopic', name, partitions, retention: storable(retention) }]);
    }
    return this.topic(name);
  }

  async growTopic(topic: Topic, partitions: number): Promise<void> {
    await this.#open.commit([{ op: 'growTopic', topic: topic.id, partitions }]);
    for (const group of this.#existing(topic).groups.values()) this.#coordinators.get(group)?.rebalance();
  }

  async setRetention(topic: Topic, retention: number): Promise<void> {
    await this.#open.commit([{ op: 'setRetention', topic: topic.id, retention: storable(retention) }]);
  }

  async trim(topic: Topic): Promise<void> {
    await this.#open.trim(topic);
  }

  async deleteTopic(topic: Topic): Promise<void> {
    await this.#open.commit([{ op: 'deleteTopic', topic: topic.id }]);
    for (const group of topic.groups.values()) this.#dissolve(group, topicNotFound(topic.name));
  }

  async ensureGroup(topic: Topic, { name, from, aside }: GroupSpec): Promise<void> {
    if (this.#existing(topic).groupNamed(name)) return;
    await this.#open.commit([{ op: 'createGroup', topic: topic.id, name, from, aside }]);
    this.#existing(topic);
  }

  async deleteGroup(topic: Topic, group: Group): Promise<void> {
    await this.#open.commit([{ op: 'deleteGroup', topic: topic.id, group: group.id }]);
    this.#dissolve(group, groupNotFound(topic, group.name));
  }

  /** Stores all of the batches, which are by partition, or none. It keeps their bytes. */
  async append(topic: Topic, batches: ReadonlyMap<number, Batch>): Promise<void> {
    const { id, name, partitions } = this.#existing(topic);
    const time = Date.now();
    const appends: Append[] = [];
    for (const [partition, { count, bytes }] of batches) {
      // Checked here, since a change that cannot be applied must never be stored.
      if (!partitions[partition]) {
        throw new RedomqError('BROKER_REFUSED', `Topic "${name}" has no partition ${partition}.`, { stored: 'no' });
      }
      appends.push({ op: 'append', topic: id, partition, time, count, bytes });
    }
    await this.#storage.commit(appends);
    if (!this.#storage.catalog.topics.has(id)) throw topicNotFound(name);
    for (const group of topic.groups.values()) {
      const coordinator = this.#coordinators.get(group);
      if (coordinator) for (const { partition } of appends) coordinator.wake(partition);
    }
  }

  coordinator(topic: Topic, groupName: string): Coordinator {
    return this.#coordinators.getOrInsertComputed(
      this.group(topic, groupName),
      (group) => new Coordinator(this.#storage, topic, group),
    );
  }

  /** Disposing leaves the group. */
  join(topic: Topic, groupName: string, member: Member): Disposable {
    const coordinator = this.coordinator(topic, groupName);
    coordinator.join(member);
    return { [Symbol.dispose]: () => coordinator.leave(member) };
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#closed = true;
    this.#dissolveAll();
    await this.#storage[Symbol.asyncDispose]();
  }

  get #open(): Storage {
    if (this.#closed) throw closedError();
    throwIfStopped(this.#storage);
    return this.#storage;
  }

  #existing(topic: Topic): Topic {
    if (!this.#open.catalog.topics.has(topic.id)) throw topicNotFound(topic.name);
    return topic;
  }

  #dissolveAll(error?: RedomqError): void {
    for (const group of this.#coordinators.keys()) this.#dissolve(group, error);
  }

  #dissolve(group: Group, error?: RedomqError): void {
    const coordinator = this.#coordinators.get(group);
    this.#coordinators.delete(group);
    coordinator?.dissolve(error);
  }
}

function storable(retention: number): Retention {
  return retention === Infinity ? null : retention;
}

function topicNotFound(name: string): RedomqError {
  const message = `Topic "${name}" does not exist. Check the name, or let a client with autoCreate make it.`;
  return new RedomqError('TOPIC_NOT_FOUND', message, { stored: 'no' });
}

function groupNotFound(topic: Topic, name: string): RedomqError {
  return new RedomqError(
    'GROUP_NOT_FOUND',
    `Topic "${topic.name}" has no group "${name}". Consuming with it makes it.`,
  );
}

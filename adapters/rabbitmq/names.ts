import { fitName } from '../../core/ports/index.ts';

/** Holds the version of the topology and the headers. No topic or group name has a colon, so nothing collides. */
const PREFIX = 'redomq.v1';
const MAX_NAME = 255;
const MAX_PART = 100;

export const catalogStream = `${PREFIX}:catalog`;
/** An exchange and a queue that refuse every message. */
export const refuser = `${PREFIX}:refuse`;
/** Routes a topic's `listed` marker's name to that marker. */
export const directory = `${PREFIX}:directory`;
export const scratchQueue = (id: string) => `${PREFIX}:scratch:${id}`;
export const registerValue = (value: string | number) => `${PREFIX}:is:${value}`;

/** One group's place on the broker: an exchange that feeds a queue for each partition. */
export interface QueueSet {
  readonly topicExchange: string;
  readonly exchange: string;
  queue(partition: number): string;
  seat(number: number): string;
}

export interface GroupNames {
  readonly queues: QueueSet;
  /** Marks the group as made. */
  readonly marker: string;
}

export class TopicNames {
  readonly topic: string;
  /** Where senders publish. */
  readonly exchange: string;
  /** Holds what is sent before there is a group, and then serves the first. */
  readonly firstQueues: QueueSet;
  readonly #base: string;

  constructor(topic: string) {
    this.topic = topic;
    this.#base = `${PREFIX}:topic:${fitName(topic, MAX_PART)}`;
    this.exchange = topic.length > MAX_NAME || topic.startsWith('amq.') ? this.#base : topic;
    this.firstQueues = this.#queues('first');
  }

  /** Marks the topic as made. */
  get made(): string {
    return `${this.#base}:made`;
  }

  /** Marks the topic as begun, for the directory. */
  get listed(): string {
    return `${this.#base}:listed`;
  }

  /** The lock that is held while `firstQueues` are emptied. */
  get trimming(): string {
    return `${this.#base}:trimming`;
  }

  /** Marks the present number of partitions. */
  partitions(count: number): string {
    return `${this.#base}:partitions:${count}`;
  }

  /** The register of the partition count that follows this one. A topic starts from 0. */
  successor(count: number): string {
    return `${this.#base}:after:${count}`;
  }

  /** The register of how many copies each queue has. */
  get copies(): string {
    return `${this.#base}:copies`;
  }

  /** The register of which group has `firstQueues`. */
  get claim(): string {
    return `${this.#base}:claim`;
  }

  /** Marks `firstQueues` as given up. */
  get spent(): string {
    return `${this.#base}:spent`;
  }

  /** The value of `claim` that stands for this group. */
  claimant(group: string): string {
    return `group:${fitName(group, MAX_PART)}`;
  }

  /** Marks a group whose entry in the catalog was never confirmed. */
  unlisted(group: string): string {
    return `${this.#base}:${this.claimant(group)}:unlisted`;
  }

  asFirstGroup(group: string): GroupNames {
    return { queues: this.firstQueues, marker: `${this.#base}:${this.claimant(group)}:is-first` };
  }

  asLaterGroup(group: string): GroupNames {
    const queues = this.#queues(this.claimant(group));
    return { queues, marker: `${queues.exchange}:made` };
  }

  #queues(owner: string): QueueSet {
    const exchange = `${this.#base}:${owner}`;
    return {
      topicExchange: this.exchange,
      exchange,
      queue: (partition) => `${exchange}:${partition}`,
      seat: (number) => `${exchange}:seat:${number}`,
    };
  }
}

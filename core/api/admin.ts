import type { Member, Properties } from '../ports/index.ts';
import type { DeadLetterInfo } from './consumer.ts';
import type { Topic } from './topic.ts';

export type { Member };

/** A topic, or its name. */
export type TopicRef = Topic<unknown, unknown> | string;

export interface TopicInfo {
  readonly name: string;
  readonly partitions: number;
  readonly groups: readonly string[];
}

export interface TopicChanges {
  /** Partitions only grow. That moves keys, so it is refused while any group has a backlog. */
  readonly partitions?: number;
  /** Grows despite a backlog, which a key's later messages may then overtake. */
  readonly acceptReordering?: boolean;
  readonly retention?: number;
}

export interface Lag {
  readonly total: number;
  /** By partition. RabbitMQ leaves out what it has delivered to a live member. */
  readonly partitions: readonly number[];
}

export interface DeadLetter<T = unknown> extends DeadLetterInfo {
  readonly id: string;
  readonly key: string | undefined;
  readonly tag: string | undefined;
  /** When it was first sent. */
  readonly timestamp: number;
  readonly properties: Properties;
  /** `null` for a tombstone. */
  readonly bytes: Uint8Array | null;
  /** As the topic's codec reads the bytes, unchecked by the schema; `undefined` if it cannot. */
  readonly body: T | undefined;
}

/** Both must hold. With neither, every dead letter is selected. */
export interface DeadLetterSelection<T = unknown> {
  readonly ids?: readonly string[];
  filter?(letter: DeadLetter<T>): boolean;
}

export interface DeadLetterListing<T = unknown> extends DeadLetterSelection<T> {
  /** Default 100, and at most 100,000. */
  readonly limit?: number;
}

/** Every call is `UNSUPPORTED` on a connection that cannot administer its broker. */
export interface Admin {
  /** Makes the topic and its declared groups if they are missing, whatever `autoCreate` says. */
  createTopic(topic: Topic<unknown, unknown>): Promise<TopicInfo>;
  alterTopic(topic: TopicRef, changes: TopicChanges): Promise<TopicInfo>;
  describeTopic(topic: TopicRef): Promise<TopicInfo>;
  /** With `internal`, dead-letter and delay topics too. */
  listTopics(options?: { internal?: boolean }): Promise<string[]>;
  /** Deletes its messages, groups, delayed messages and dead letters. A client that still uses it makes it anew. */
  deleteTopic(topic: TopicRef): Promise<void>;

  listGroups(topic: TopicRef): Promise<string[]>;
  /** Refused while the group has a member. Its dead letters stay. */
  deleteGroup(topic: TopicRef, group: string): Promise<void>;
  members(topic: TopicRef, group: string): Promise<Member[]>;
  lag(topic: TopicRef, group: string): Promise<Lag>;
  /** Refused while the group has a member. Anything but `'end'` needs a backend that keeps history. */
  seek(topic: TopicRef, group: string, to: 'start' | 'end' | Date | number): Promise<void>;

  /** The group's dead letters, oldest first. They stay where they are. */
  deadLetters<T>(
    topic: Topic<unknown, T>,
    group: string,
    options?: DeadLetterListing<NoInfer<T>>,
  ): Promise<DeadLetter<T>[]>;
  /** Sends dead letters again, with their ids and bytes, to this group alone. Resolves to how many. */
  redrive<T>(topic: Topic<unknown, T>, group: string, selection?: DeadLetterSelection<NoInfer<T>>): Promise<number>;
  /** Deletes dead letters. Resolves to how many. */
  purge<T>(topic: Topic<unknown, T>, group: string, selection?: DeadLetterSelection<NoInfer<T>>): Promise<number>;
}

/** Topics and groups go by the library's names, not the broker's. A missing one is `TOPIC_NOT_FOUND` or `GROUP_NOT_FOUND`. */
export interface Admin {
  listTopics(signal: AbortSignal): Promise<string[]>;
  describeTopic(topic: string, signal: AbortSignal): Promise<TopicDescription>;
  /** Adds partitions until there are this many. Every group gets the new ones from their first message. */
  growTopic(topic: string, partitions: number, signal: AbortSignal): Promise<void>;
  /** Removes the topic with its messages and its groups, so that one made later under that name starts afresh. */
  deleteTopic(topic: string, signal: AbortSignal): Promise<void>;
  /** Changes how long history is kept. Where a topic cannot set that, it is `UNSUPPORTED`. */
  setRetention(topic: string, retention: number, signal: AbortSignal): Promise<void>;
  /**
   * Frees, whatever the retention, the space of messages that every group has acknowledged, as far as the broker can.
   * Aside groups count here, so what waits only for a first group may go. A topic without any group keeps everything.
   */
  trim(topic: string, signal: AbortSignal): Promise<void>;
  /** The live members. A broker that cannot list them shows at least one while any holds an unacknowledged message. */
  members(topic: string, group: string, signal: AbortSignal): Promise<Member[]>;
  /**
   * Moves a group that has no member to the oldest message, past the newest, or to the first that was sent or stored
   * at or after a time, in milliseconds since the epoch. Without history, only `'end'` is asked for.
   */
  seek(topic: string, group: string, to: 'start' | 'end' | number, signal: AbortSignal): Promise<void>;
  deleteGroup(topic: string, group: string, signal: AbortSignal): Promise<void>;
  /** By partition, how many messages the group has yet to acknowledge. */
  lag(topic: string, group: string, signal: AbortSignal): Promise<number[]>;
}

export interface TopicDescription {
  readonly partitions: number;
  readonly groups: readonly string[];
}

export interface Member {
  /** The broker's name for it, where it gives one. */
  readonly id: string | undefined;
  /** Where the broker knows them. */
  readonly partitions: readonly number[] | undefined;
}

/** Topics and groups go by the library's names, not the broker's. A missing one is `TOPIC_NOT_FOUND` or `GROUP_NOT_FOUND`. */
export interface Admin {
  listTopics(signal: AbortSignal): Promise<string[]>;
  describeTopic(topic: string, signal: AbortSignal): Promise<TopicDescription>;
  /** Adds partitions until there are this many. Every group gets the new ones from their first message. */
  growTopic(topic: string, partitions: number, signal: AbortSignal): Promise<void>;
  /** Removes the topic with its messages and its groups, so that one made later under that name starts afresh. */
  deleteTopic(topic: string, signal: AbortSignal): Promise<void>;
  deleteGroup(topic: string, group: string, signal: AbortSignal): Promise<void>;
  /** By partition, how many messages the group has yet to acknowledge. */
  lag(topic: string, group: string, signal: AbortSignal): Promise<number[]>;
}

export interface TopicDescription {
  readonly partitions: number;
  readonly groups: readonly string[];
}

/** The requests that the adapter makes, and the fields of each answer that it reads, as kafkajs names them. */
export interface Protocol {
  Metadata: Call<
    { topics: string[]; allowAutoTopicCreation: false },
    {
      clusterId: string | null;
      controllerId: number;
      brokers: Node[];
      topicMetadata: {
        topic: string;
        topicErrorCode: number;
        partitionMetadata: { partitionId: number; leader: number; replicas: number[] }[];
      }[];
    }
  >;
  CreateTopics: Call<
    {
      topics: { topic: string; numPartitions: number; replicationFactor: number; configEntries: Config[] }[];
      timeout: number;
    },
    { topicErrors: [Answer] }
  >;
  CreatePartitions: Call<
    { topicPartitions: { topic: string; count: number }[]; timeout: number },
    { topicErrors: [Answer] }
  >;
  DeleteTopics: Call<{ topics: string[]; timeout: number }, { topicErrors: [Answer] }>;
  DescribeConfigs: Call<
    { resources: { type: number; name: string; configNames: string[] }[] },
    { resources: [Answer & { configEntries: { configName: string; configValue: string }[] }] }
  >;
  IncrementalAlterConfigs: Call<{ topic: string; configEntries: Config[] }, Answer>;
  DeleteRecords: Call<{ topics: Topics<{ offset: number }>; timeout: number }, { topics: [{ partitions: Answer[] }] }>;

  InitProducerId: Call<{ transactionalId: null }, Answer & { producerId: string; producerEpoch: number }>;
  Produce: Call<
    { topic: string; batches: readonly { partition: number; bytes: Buffer }[]; timeout: number },
    { topics: [{ partitions: PartitionAnswer[] }] }
  >;
  Fetch: Call<
    Reading<{ fetchOffset: number; maxBytes: number }> & { maxWaitTime: number; minBytes: number; maxBytes: number },
    Answer & { partitions: Fetched[] }
  >;
  ListOffsets: Call<Reading<{ timestamp: number }>, PerPartition<{ offset: string }>>;

  GroupCoordinator: Call<{ groupId: string }, Answer & { coordinator: Node }>;
  JoinGroup: Call<
    Membership & {
      sessionTimeout: number;
      rebalanceTimeout: number;
      protocolType: string;
      groupProtocols: { name: string; metadata: Buffer }[];
    },
    Answer & {
      generationId: number;
      leaderId: string;
      memberId: string;
      members: { memberId: string; memberMetadata: Buffer }[];
    }
  >;
  SyncGroup: Call<
    Membership & { generationId: number; groupAssignment: { memberId: string; memberAssignment: Buffer }[] },
    Answer & { memberAssignment: Buffer }
  >;
  Heartbeat: Call<Membership & { groupGenerationId: number }, Answer>;
  LeaveGroup: Call<Membership, Answer>;
  OffsetCommit: Call<Membership & { groupGenerationId: number; topics: Topics<{ offset: number }> }, PerPartition>;
  OffsetFetch: Call<{ groupId: string; topics: Topics<unknown> }, Answer & PerPartition<{ offset: string }>>;
  ListGroups: Call<undefined, Answer & { groups: { groupId: string }[] }>;
  DescribeGroups: Call<
    { groupIds: string[] },
    { groups: [Answer & { members: { memberId: string; memberAssignment: Buffer }[] }] }
  >;
  DeleteGroups: Call<string[], { results: [Answer] }>;
}

export type Api = keyof Protocol;
export type Request<A extends Api> = Protocol[A]['request'];
export type Response<A extends Api> = Protocol[A]['response'];

export interface Config {
  name: string;
  value: string;
}

export interface Fetched extends PartitionAnswer {
  aborted: AbortedTransaction[];
  /** Whole batches, and perhaps the beginning of one more. */
  bytes: Buffer;
}

export interface AbortedTransaction {
  producerId: bigint;
  firstOffset: number;
}

/** Makes a request a client's, which sees only what transactional writers have committed. */
export const asReader = { replicaId: -1, isolationLevel: 1 } as const;

/** A topic, among the things that have settings. */
export const TOPIC_RESOURCE = 2;

/** How long a broker may work on a request before it gives up. */
export const BROKER_TIMEOUT = 10_000;

type Call<Asked, Answered> = { request: Asked; response: Answered };
type Answer = { errorCode: number; errorMessage?: string | null };
type PartitionAnswer = Answer & { partition: number };
type PerPartition<Fields = unknown> = { responses: [{ partitions: (PartitionAnswer & Fields)[] }] };
type Topics<Fields> = [{ topic: string; partitions: ({ partition: number } & Fields)[] }];
type Reading<Fields> = typeof asReader & { topics: Topics<Fields> };
type Membership = { groupId: string; memberId: string };
type Node = { nodeId: number; host: string; port: number };

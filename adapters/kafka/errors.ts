import { setTimeout as sleep } from 'node:timers/promises';
import { abortError, type ErrorCode, RedomqError, type Stored } from '../../core/ports/index.ts';

type Row = readonly [number: number, code: ErrorCode, advice?: string];

const SETTLING = 'This usually passes; if it lasts, check the health of the cluster';
const REPLICAS = 'Bring back enough brokers to meet the min.insync.replicas of the topic';
const TOO_LARGE = 'Raise max.message.bytes on the topic, or send less';
const REJOIN = 'The member joins again, and what it had not acknowledged is delivered again';
const RESEND = 'The records can be sent again';

/** Kafka's errors by its own names: the number on the wire, our code, and the next step. */
const table = {
  UNKNOWN_SERVER_ERROR: [-1, 'BROKER_UNAVAILABLE', "See the broker's log"],
  OFFSET_OUT_OF_RANGE: [1, 'RETENTION_GAP'],
  CORRUPT_MESSAGE: [2, 'BROKER_UNAVAILABLE', RESEND],
  // A broker that lags behind the controller says this too. Only the metadata tells that a topic is gone.
  UNKNOWN_TOPIC_OR_PARTITION: [3, 'BROKER_UNAVAILABLE', SETTLING],
  LEADER_NOT_AVAILABLE: [5, 'BROKER_UNAVAILABLE', SETTLING],
  NOT_LEADER_OR_FOLLOWER: [6, 'BROKER_UNAVAILABLE', SETTLING],
  REQUEST_TIMED_OUT: [7, 'BROKER_UNAVAILABLE', SETTLING],
  BROKER_NOT_AVAILABLE: [8, 'BROKER_UNAVAILABLE', SETTLING],
  REPLICA_NOT_AVAILABLE: [9, 'BROKER_UNAVAILABLE', SETTLING],
  MESSAGE_TOO_LARGE: [10, 'MESSAGE_TOO_LARGE', TOO_LARGE],
  NETWORK_EXCEPTION: [13, 'BROKER_UNAVAILABLE', SETTLING],
  COORDINATOR_LOAD_IN_PROGRESS: [14, 'BROKER_UNAVAILABLE', SETTLING],
  COORDINATOR_NOT_AVAILABLE: [15, 'BROKER_UNAVAILABLE', 'If it lasts, check offsets.topic.replication.factor'],
  NOT_COORDINATOR: [16, 'BROKER_UNAVAILABLE', SETTLING],
  INVALID_TOPIC_EXCEPTION: [17, 'BROKER_REFUSED', 'Choose another name'],
  RECORD_LIST_TOO_LARGE: [18, 'MESSAGE_TOO_LARGE', 'Raise segment.bytes on the topic, or send less'],
  NOT_ENOUGH_REPLICAS: [19, 'BROKER_UNAVAILABLE', REPLICAS],
  NOT_ENOUGH_REPLICAS_AFTER_APPEND: [20, 'BROKER_UNAVAILABLE', REPLICAS],
  ILLEGAL_GENERATION: [22, 'LEASE_LOST', REJOIN],
  INCONSISTENT_GROUP_PROTOCOL: [23, 'TOPOLOGY_MISMATCH', 'Another kind of client is in this group: stop it'],
  UNKNOWN_MEMBER_ID: [25, 'LEASE_LOST', REJOIN],
  INVALID_SESSION_TIMEOUT: [26, 'INVALID_URL', "Set sessionTimeout within the broker's group.*.session.timeout.ms"],
  REBALANCE_IN_PROGRESS: [27, 'BROKER_UNAVAILABLE', SETTLING],
  TOPIC_AUTHORIZATION_FAILED: [29, 'FORBIDDEN', 'Grant this user that right on the topic'],
  GROUP_AUTHORIZATION_FAILED: [30, 'FORBIDDEN', 'Grant this user that right on the group'],
  CLUSTER_AUTHORIZATION_FAILED: [31, 'FORBIDDEN', 'Grant this user that right on the topic or the cluster'],
  INVALID_TIMESTAMP: [32, 'BROKER_REFUSED', "Check this host's clock and the topic's message.timestamp.* settings"],
  UNSUPPORTED_SASL_MECHANISM: [33, 'AUTH_FAILED', "Set the URL's mechanism parameter to one that the broker enables"],
  ILLEGAL_SASL_STATE: [34, 'AUTH_FAILED', 'This listener takes no login: remove it from the URL, or use a SASL port'],
  UNSUPPORTED_VERSION: [35, 'UNSUPPORTED', 'Use Kafka 2.3 or later'],
  TOPIC_ALREADY_EXISTS: [36, 'BROKER_REFUSED'],
  INVALID_PARTITIONS: [37, 'INVALID_OPTION', 'Partitions can only grow'],
  INVALID_REPLICATION_FACTOR: [38, 'UNSUPPORTED', 'Add brokers, or ask for less replication'],
  INVALID_CONFIG: [40, 'BROKER_REFUSED', "Check the topic's options"],
  NOT_CONTROLLER: [41, 'BROKER_UNAVAILABLE', SETTLING],
  POLICY_VIOLATION: [44, 'BROKER_REFUSED', "Create the topic with the cluster's own tools"],
  OUT_OF_ORDER_SEQUENCE_NUMBER: [45, 'BROKER_UNAVAILABLE', RESEND],
  DUPLICATE_SEQUENCE_NUMBER: [46, 'BROKER_REFUSED'],
  INVALID_PRODUCER_EPOCH: [47, 'BROKER_UNAVAILABLE', RESEND],
  KAFKA_STORAGE_ERROR: [56, 'BROKER_UNAVAILABLE', "Check the broker's disks"],
  SASL_AUTHENTICATION_FAILED: [58, 'AUTH_FAILED', 'Check the user, password and mechanism in the URL'],
  UNKNOWN_PRODUCER_ID: [59, 'BROKER_UNAVAILABLE', RESEND],
  NON_EMPTY_GROUP: [68, 'BROKER_REFUSED', 'Close its consumers first'],
  GROUP_ID_NOT_FOUND: [69, 'GROUP_NOT_FOUND', 'Check its name'],
  TOPIC_DELETION_DISABLED: [73, 'FORBIDDEN', 'Set delete.topic.enable on the cluster'],
  FENCED_LEADER_EPOCH: [74, 'BROKER_UNAVAILABLE', SETTLING],
  UNKNOWN_LEADER_EPOCH: [75, 'BROKER_UNAVAILABLE', SETTLING],
  OFFSET_NOT_AVAILABLE: [78, 'BROKER_UNAVAILABLE', SETTLING],
  MEMBER_ID_REQUIRED: [79, 'LEASE_LOST'],
  GROUP_MAX_SIZE_REACHED: [81, 'BROKER_REFUSED', 'Run fewer members, or raise group.max.size'],
  INVALID_RECORD: [87, 'INVALID_MESSAGE', 'If the topic is compacted, give every message a key'],
  THROTTLING_QUOTA_EXCEEDED: [89, 'BROKER_UNAVAILABLE', "Wait, or raise this user's quota"],
} as const satisfies Record<string, Row>;

export type KafkaError = keyof typeof table;

const names = new Map<number, KafkaError>(Object.entries(table).map(([name, row]) => [row[0], name as KafkaError]));

/** Whether an error number is one of these. */
export function is(number: number, ...errors: KafkaError[]): boolean {
  return errors.includes(names.get(number)!);
}

/** `action` completes "Kafka could not ...", and `detail` is the broker's own text. */
export function refusal(error: number | KafkaError, action: string, detail?: string | null): RedomqError {
  const name = typeof error === 'number' ? names.get(error) : error;
  const [, code, advice = "See the broker's log"]: Row = name ? table[name] : [0, 'BROKER_REFUSED'];
  const reason = `${name ?? `error ${error}`}${detail ? ` (${detail})` : ''}`;
  return new RedomqError(code, `Kafka could not ${action}: ${reason}. ${advice}.`);
}

export function check(answer: { errorCode: number; errorMessage?: string | null }, action: string): void {
  if (answer.errorCode !== 0) throw refusal(answer.errorCode, action, answer.errorMessage);
}

/** The errors that a leader can give after it has written a batch, while it waits for the followers. */
export function storedAfter(number: number): Stored {
  const afterWriting = is(
    number,
    'UNKNOWN_SERVER_ERROR',
    'NOT_LEADER_OR_FOLLOWER',
    'REQUEST_TIMED_OUT',
    'NETWORK_EXCEPTION',
    'NOT_ENOUGH_REPLICAS_AFTER_APPEND',
    'KAFKA_STORAGE_ERROR',
  );
  return afterWriting || !names.has(number) ? 'maybe' : 'no';
}

export function topicNotFound(name: string): RedomqError {
  return new RedomqError('TOPIC_NOT_FOUND', `Kafka has no topic "${name}". Create it, or check its name.`);
}

export async function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  await sleep(milliseconds, undefined, { signal }).catch(() => Promise.reject(abortError(signal)));
}

const SETTLE_WITHIN = 10_000;

/**
 * Kafka answers "not yet" in the normal course of things: while news of a topic spreads, and on the first use of a
 * coordinator or of producer ids. This asks until the cluster has caught up.
 */
export async function onceSettled<T>(signal: AbortSignal, ask: () => Promise<T>): Promise<T> {
  const deadline = performance.now() + SETTLE_WITHIN;
  for (let delay = 5; ; delay = Math.min(delay * 1.5, 200)) {
    try {
      return await ask();
    } catch (error) {
      if ((error as RedomqError).code !== 'BROKER_UNAVAILABLE' || performance.now() > deadline) throw error;
    }
    await pause(delay, signal);
  }
}

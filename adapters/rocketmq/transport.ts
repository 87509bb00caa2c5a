import type {
  Admin,
  AppendFailures,
  AppendLimits,
  Capabilities,
  GroupSpec,
  HalfMessage,
  OutgoingRecord,
  RedomqError,
  Sink,
  TopicSpec,
} from '../../core/ports/index.ts';
import type { NativeMessage, OutgoingMessage } from './message.ts';

/** One way to reach RocketMQ. A signal only keeps a call from starting more work; the connection ends the wait. */
export interface Transport extends AsyncDisposable {
  readonly capabilities: Pick<Capabilities, 'window' | 'appendLanes'>;
  /** Known once it has connected. */
  readonly limits: BrokerLimits;
  readonly batchRecords: AppendLimits['batchRecords'];
  readonly admin: Admin | undefined;
  readonly failed: Promise<RedomqError>;
  connect(): Promise<void>;
  open(spec: TopicSpec, signal: AbortSignal): Promise<Route>;
  /** By its native name. */
  hasTopic(topic: string): Promise<boolean>;
  append(route: Route, records: readonly OutgoingRecord[], signal: AbortSignal): Promise<AppendFailures>;
  ensureGroup(route: Route, group: GroupSpec, signal: AbortSignal): Promise<void>;
  /** `group` is the native name. */
  member(route: Route, group: string, sink: Sink): Member;
  prepare(route: Route, partition: number, message: OutgoingMessage): Promise<HalfMessage>;
  /** Called once for a topic, unless it fails. */
  receiveChecks(route: Route, onCheck: OnCheck): Promise<void>;
}

export interface BrokerLimits {
  /** The age at which a broker deletes messages, read or not. */
  readonly retention: number;
  /** Of a message or a batch, with its framing. */
  readonly messageBytes: number;
}

export type OnCheck = (message: NativeMessage, half: HalfMessage) => void;

export interface Member extends AsyncDisposable {
  join(): Promise<void>;
}

export interface Route {
  /** The library's name. */
  readonly name: string;
  /** The native one. */
  readonly topic: string;
  /** RocketMQ's `message.type`. */
  readonly type: string;
  /** By partition. */
  readonly queues: readonly Queue[];
}

export interface Queue {
  readonly broker: string;
  readonly id: number;
}

/** Numbers the partitions as the proxy does: by broker name, then by queue. */
export function queuesOf(countByBroker: ReadonlyMap<string, number>): Queue[] {
  return [...countByBroker.keys()]
    .sort()
    .flatMap((broker) => Array.from({ length: countByBroker.get(broker)! }, (_, id) => ({ broker, id })));
}

export function brokersOf({ queues }: Pick<Route, 'queues'>): string[] {
  return [...new Set(queues.map((queue) => queue.broker))];
}

/** The most messages that the broker gives for one request. */
export const FETCH_MESSAGES = 32;
/** How long the broker keeps other members off a queue without hearing from its holder. */
export const LOCK_MS = 15_000;
export const RENEW_AFTER_MS = 4000;
/** A holder gives up before the broker lets anyone else in, with time for a late check and for its listeners to stop. */
export const TRUST_LOCK_MS = LOCK_MS - 3000;
export const CONNECT_MS = 5000;
export const POLL_MS = 5000;
/** With the heartbeat's period, under the 30 s in which a silent server must be noticed. */
export const REPLY_MS = 15_000;
export const HEARTBEAT_MS = 10_000;
export const HOUR = 3_600_000;
export const stockLimits: BrokerLimits = { retention: 72 * HOUR, messageBytes: 4 * 2 ** 20 };
/** A group's `retryMaxTimes`. Past it the broker dead-letters a message, and with it those fetched alongside. */
export const RETRIES_OUT_OF_REACH = 1_000_000_000;

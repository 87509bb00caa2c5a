import type { Admin } from './admin.ts';
import type { RedomqError } from './errors.ts';
import type { TopicHandle, TopicSpec } from './topic-handle.ts';

/**
 * One backend. A driver only moves batches: it neither retries, batches, orders, decodes, reconnects nor dead-letters.
 *
 * Of every call on every port:
 * - It rejects with a `RedomqError`, `retryable` if the same call may work later.
 * - It settles promptly once its signal aborts, and leaves no listener on a signal, which may be long-lived.
 * - If the broker dies or falls silent, then within 30 s it settles or `Connection.failed` resolves.
 * - It prints nothing, writes no file of its own, and causes no unhandled rejection.
 */
export interface Driver {
  /** The URL parameters that it knows. The core refuses any other. */
  readonly parameters?: readonly string[];
  /** Resolves once the broker has answered and accepted the credentials. A failed attempt leaves nothing open. */
  connect(url: BrokerUrl, signal: AbortSignal): Promise<Connection>;
}

/** A URL, parsed and percent-decoded. A driver refuses, as `INVALID_URL`, any part that it would otherwise ignore. */
export interface BrokerUrl {
  /** In lower case, without the colon. */
  readonly scheme: string;
  /** Empty for `memory:` and `file:`. An IPv6 address comes without its brackets. */
  readonly hosts: readonly { readonly host: string; readonly port: number | undefined }[];
  readonly username: string | undefined;
  readonly password: string | undefined;
  /** After hosts: what follows their slash, so '' for none. Without hosts: a file-system path as it was written. */
  readonly path: string;
  readonly parameters: Readonly<Record<string, string>>;
  /** Without credentials and parameters, for messages. */
  readonly display: string;
}

/**
 * Disposable in both senses: when it fails, the core disposes of it, opens another and subscribes again.
 *
 * Disposing may come at any moment, also twice. It takes at most about a second even if the broker is dead, settles
 * every call under way, and leaves no socket or timer. The core has by then given up all its leases.
 */
export interface Connection extends AsyncDisposable {
  readonly capabilities: Capabilities;
  /** Absent where the connection cannot administer its broker. */
  readonly admin: Admin | undefined;
  /**
   * Resolves, and never rejects, when the connection is of no more use. The core then connects again, whatever the
   * error: a driver that must stop for good rejects its calls instead.
   */
  readonly failed: Promise<RedomqError>;
  /**
   * Finds the topic, or creates it if `spec.autoCreate`; else rejects with `TOPIC_NOT_FOUND`. Safe when many processes
   * race. An existing topic is used as it is; `TOPOLOGY_MISMATCH` names a difference that would break a guarantee.
   *
   * It asks the broker each time: the core calls it again to notice growth, so it is cheap for a topic that exists.
   * Handles are dropped without notice, and several for one topic may be in use, so state belongs to the connection.
   */
  openTopic(spec: TopicSpec, signal: AbortSignal): Promise<TopicHandle>;
  /**
   * Those of the topics that exist now. It creates nothing. Consumers ask twice a second about a topic that mostly does
   * not exist, so it costs next to nothing, in one request if it can, and leaves no error in the broker's log.
   */
  findTopics(names: readonly string[], signal: AbortSignal): Promise<string[]>;
}

/** How backends differ, as data. The core never asks which backend it has. */
export interface Capabilities {
  /** Messages stay after every group has acknowledged them, so that a new group can start at the oldest. */
  readonly history: boolean;
  /** Clients in other processes, or other clients in this one, can reach the same topics. */
  readonly shared: boolean;
  /** The most unacknowledged records that a lease is ever given. */
  readonly window: number;
  /** While a lease holds an unacknowledged record, it still gets the records that are sent later. */
  readonly readsAhead: boolean;
  /** `Admin.lag` leaves out messages that are delivered but not yet acknowledged. */
  readonly lagOmitsDelivered?: boolean;
  /** Where the broker deletes even unacknowledged messages at an age that no topic can raise: that age, in ms. */
  readonly maxRetention?: number;
  /** Partition `p` of a topic is in lane `p % appendLanes`, and a lane has one `append` under way at a time. */
  readonly appendLanes: number;
}

import type { RedomqError, Stored } from './errors.ts';
import type { HalfMessages } from './half-messages.ts';
import type { OutgoingRecord } from './records.ts';
import type { Sink } from './subscription.ts';

/** One copy; two, both written before a send resolves; three, of which a majority confirm. */
export type Replication = 'single' | 'double-write' | 'raft3';

/** What to create, if the topic is missing. */
export interface TopicSpec {
  /**
   * Matches `[A-Za-z0-9][A-Za-z0-9._-]*` and is case-sensitive. The library's own begin with `redomq.` and may be a few
   * hundred characters long. A driver keeps a name that its broker takes, and maps any other without collisions.
   */
  readonly name: string;
  readonly partitions: number;
  readonly autoCreate: boolean;
  /** Unset: as many copies as the cluster allows, up to three. One that cannot be given is `UNSUPPORTED`. */
  readonly replication: Replication | undefined;
  /** How long history is kept, in milliseconds, or `Infinity`. Unset: the broker's default. */
  readonly retention: number | undefined;
  /** The largest body that will be sent. */
  readonly maxBodyBytes: number;
  /** A driver whose broker has no half messages ignores this. */
  readonly halfMessages: boolean;
}

export interface GroupSpec {
  /** Follows the rules of topic names. A group belongs to one topic, so its native name includes both. */
  readonly name: string;
  /**
   * Where a new group starts. `'earliest'` is the oldest message held: without history, the topic's first group gets
   * all that was sent before it and a later group nothing. `'latest'` skips what was sent before, for a first group too.
   */
  readonly from: 'earliest' | 'latest';
  /** A group of the library's own, which never counts as the topic's first group. */
  readonly aside: boolean;
}

export interface TopicHandle {
  /** The broker's count, which wins over the declared one. */
  readonly partitions: number;
  readonly limits: AppendLimits;
  /** Set where `spec.halfMessages` is and the broker has them. */
  readonly halfMessages?: HalfMessages | undefined;
  /** Where the broker's own Java client or proxy would put this key. Pure and fast. */
  partitionOf(key: string): number;

  /**
   * Stores records of one lane, each key's in the given order, and resolves once the broker has confirmed or failed
   * each. A rejection counts as a failure of them all, with the error's `stored`, or else `'maybe'`.
   *
   * Once a record fails, no later record of its key in that call may be stored.
   *
   * After a retryable failure, the next records for that partition are either exactly the failed ones, the same
   * objects in the same order, or the core has abandoned them. Only in the first case may the broker be allowed to
   * take them for duplicates. After `TOPIC_NOT_FOUND` the core opens the topic anew.
   */
  append(records: readonly OutgoingRecord[], signal: AbortSignal): Promise<AppendFailures>;

  /**
   * Makes the group if it is missing and fixes its start for good: all that is sent after this resolves reaches it,
   * whether or not it has a member. Leaves an existing group as it is. Safe when many processes race.
   */
  ensureGroup(group: GroupSpec, signal: AbortSignal): Promise<void>;

  /**
   * Joins a group that `ensureGroup` made, and resolves once this member has joined. Members share the partitions, and
   * one connection may hold several members of a group. The signal covers the joining only.
   *
   * The core drains or gives up its leases before it disposes of the subscription. Disposing leaves the group, lets
   * the other members have all that is unacknowledged at once and in order, and follows `Connection`'s rules for it.
   */
  subscribe(group: string, sink: Sink, signal: AbortSignal): Promise<AsyncDisposable>;
}

/** A record's size is its body, key, id and properties in bytes; the driver allows for its own framing. */
export interface AppendLimits {
  /** The most records in one `append`. */
  readonly batchRecords: number;
  /** The most bytes in one `append`. A larger record goes alone. */
  readonly batchBytes: number;
  /** The core refuses a larger record before it reaches the wire. */
  readonly recordBytes: number;
}

/** By index into the appended records. Empty when all are stored. */
export type AppendFailures = ReadonlyMap<number, AppendFailure>;

export interface AppendFailure {
  readonly error: RedomqError;
  readonly stored: Stored;
}

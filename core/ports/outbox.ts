/** A row's shard is `keyHash % outboxShards`. Stored data depends on it. */
export const outboxShards = 64;

export interface OutboxRow {
  /** Names the broker that the row is for. At most 255 characters, case-sensitive. */
  readonly destination: string;
  /** At most 500 ASCII characters, case-sensitive. */
  readonly topic: string;
  /** A whole number below 2^48, the same for all rows of one topic and key. */
  readonly keyHash: number;
  /** JSON text that only the core reads: the record's other fields, and what it takes to make its topic. */
  readonly head: string;
  readonly body: Uint8Array;
}

export interface StoredRow extends Omit<OutboxRow, 'destination'> {
  readonly rowId: number;
}

export interface Sweep {
  readonly destination: string;
  readonly shards: readonly number[];
  /** Rows to pass over: at most 1,000 of each. */
  readonly skipKeyHashes: readonly number[];
  readonly skipTopics: readonly string[];
}

export interface Outbox {
  /**
   * One pass, from the oldest row, over at least all that was committed when it began, in pages of at most 1,000 rows
   * and about 8 MiB. It holds no connection between pages, and the core removes rows while it goes on.
   *
   * Rows of one `keyHash` come in the order of their commits, and of one transaction in the order written. A row never
   * comes before, or without, one of its `keyHash` that was committed before it. Commits that overlap in time have no
   * order. So a pass stops at the rows that existed when it began, and the next one starts from the oldest again.
   */
  sweep(sweep: Sweep): AsyncIterable<readonly StoredRow[]>;
  /** Returns how many there were. */
  remove(destination: string, rowIds: readonly number[]): Promise<number>;

  /** Marks the relay as alive for `ttl` more milliseconds, and extends the leases that are still in its name. */
  heartbeat(relay: Relay): Promise<ShardCensus>;
  /** Leases those of the shards that are free or expired, and returns them. No two relays get the same. */
  acquire(relay: Relay, shards: readonly number[]): Promise<number[]>;
  release(relay: Relay, shards: readonly number[]): Promise<void>;
  /** Releases all its shards and forgets the relay. */
  leave(relay: Relay): Promise<void>;

  /** Where the database can tell other processes of a commit. Best effort: the core also polls. */
  readonly notifications: Notifications | undefined;

  /** One entry for each destination that has rows. Quick at any backlog, so counting stops at `countUpTo`. */
  backlogs(countUpTo: number): Promise<Backlog[]>;
  /** Gives one destination's rows and half rows to another, keeping their order. Returns how many. */
  reassign(from: string, to: string): Promise<number>;
}

export interface Relay {
  readonly destination: string;
  /** A UUID. */
  readonly id: string;
  readonly ttl: number;
}

export interface ShardCensus {
  /** The ids of the destination's live relays, this one included. */
  readonly relays: readonly string[];
  readonly held: readonly number[];
  /** Unleased, or expired. */
  readonly free: readonly number[];
}

export interface Notifications {
  /** Called after a commit, outside any transaction, and at a bounded rate. */
  notify(destination: string): Promise<void>;
  /** Takes none of the pool's connections. After `onLost` the core disposes of it and listens again. */
  listen(destination: string, onNotified: () => void, onLost: () => void): Promise<AsyncDisposable>;
}

export interface Backlog {
  readonly destination: string;
  readonly rows: number;
  /** Milliseconds since the oldest was written. */
  readonly age: number;
  /** How many live relays it has. */
  readonly relays: number;
}

/** The row behind a half message: a whole outbox row, which no sweep sees until it is promoted. */
export interface HalfRow extends OutboxRow {
  /** A UUID, which the half message carries. */
  readonly token: string;
}

export interface HalfRows {
  /**
   * Never `'absent'` while the transaction that wrote the row is open: then it waits briefly or answers `'open'`.
   * A row that is marked as sent is still `'committed'`.
   */
  probe(token: string): Promise<'committed' | 'open' | 'absent'>;
  remove(tokens: readonly string[]): Promise<void>;
  /** Keeps the rows only to answer check-backs: they are never promoted. */
  markSent(tokens: readonly string[]): Promise<void>;
  /** Moves unsent rows into the outbox, atomically and once however many callers race. */
  promote(tokens: readonly string[]): Promise<void>;
  /**
   * Promotes up to 1,000 of the destination's unsent rows that are older than `promoteAfter` ms, and returns how many.
   * Removes its sent rows that are older than `forgetAfter`. Cheap, and writes nothing, when there are none.
   */
  expire(destination: string, promoteAfter: number, forgetAfter: number): Promise<number>;
}

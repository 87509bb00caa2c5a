/** Remembers which messages a group has finished, outside any transaction. An outage is `STORE_UNAVAILABLE`, promptly. */
export interface Dedup {
  /** Takes the claim for `ttl` ms if it is free or has expired, or renews it if it is already this holder's. */
  claim(entry: DedupEntry, ttl: number): Promise<'claimed' | 'busy' | 'done'>;
  /** Marks the message as done for `retention` ms, whoever holds the claim. */
  complete(entry: DedupEntry, retention: number): Promise<void>;
  /** Frees the claim if it is still this holder's. */
  release(entry: DedupEntry): Promise<void>;
}

export interface DedupEntry {
  readonly topic: string;
  readonly group: string;
  readonly id: string;
  /** A UUID for this run of the listener. */
  readonly holder: string;
}

import type { Backlog, RedomqError } from '../ports/index.ts';

export interface OutboxStatus {
  /** Every destination that has rows in this database. `rows` counts up to 1,000,000. */
  readonly backlogs: readonly Backlog[];
  /** The rows that hold back their key in this process's relay. */
  readonly blocked: readonly BlockedRow[];
}

export interface BlockedRow {
  readonly rowId: number;
  readonly topic: string;
  readonly id: string | undefined;
  readonly key: string | undefined;
  readonly error: RedomqError;
}

/** For whoever operates the outbox. */
export interface OutboxControl {
  /** The destination of this client's rows. */
  readonly destination: string;
  status(): Promise<OutboxStatus>;
  /** Gives the rows of a destination that nobody relays to another, by default this client's. Resolves to how many. */
  reassign(from: string, to?: string): Promise<number>;
  /** Deletes a row unsent, so that its key moves on. Resolves to whether it was there. */
  discard(rowId: number): Promise<boolean>;
}

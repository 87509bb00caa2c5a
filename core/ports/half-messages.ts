import type { IncomingRecord, OutgoingRecord } from './records.ts';

/** Two-phase sends, on a broker that has them. The core decides every outcome. */
export interface HalfMessages {
  /** Stores a record that no group sees until it is committed. */
  prepare(record: OutgoingRecord, signal: AbortSignal): Promise<HalfMessage>;
  /**
   * Until the connection is disposed of, passes on the broker's questions about this topic's unsettled half messages,
   * whichever process prepared them. The core may leave one unanswered. A later call replaces the earlier handler.
   */
  answerChecks(
    onCheck: (record: Pick<IncomingRecord, 'id' | 'properties'>, half: HalfMessage) => void,
    signal: AbortSignal,
  ): Promise<void>;
}

/** The core makes at most one of these calls, once, and the driver never repeats it: a second commit duplicates. */
export interface HalfMessage {
  /** `'confirmed'` only if the broker itself has acknowledged the commit. */
  commit(signal: AbortSignal): Promise<'confirmed' | 'unconfirmed'>;
  rollback(signal: AbortSignal): Promise<void>;
}

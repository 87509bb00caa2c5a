import { randomUUIDv7 } from 'node:crypto';
import type { DeadLetterReason } from '../api/index.ts';
import type { IncomingRecord } from '../ports/index.ts';
import type { Keyed } from './key-scheduler.ts';
import type { Tenure } from './tenure.ts';
import type { Slot } from './watermark.ts';

export interface Doom {
  readonly reason: DeadLetterReason;
  readonly error: unknown;
}

/** One record, from entering the window until it is finished or its lease ends. */
export class Job implements Keyed<Job> {
  readonly record: IncomingRecord;
  readonly tenure: Tenure;
  readonly slot: Slot<unknown>;
  /** Made up for a record that came with none. */
  readonly id: string;
  /** The key that it holds in the scheduler. */
  key: string | undefined;
  behind: Job | undefined = undefined;
  /** Attempts that have failed. */
  attempts = 0;
  /** What happens to it in place of the listener. */
  fate: 'pass over' | Doom | undefined = undefined;
  /** The largest batch that it may join, once a batch of its has failed. */
  batchLimit: number | undefined = undefined;

  constructor(record: IncomingRecord, tenure: Tenure, slot: Slot<unknown>) {
    this.record = record;
    this.tenure = tenure;
    this.slot = slot;
    this.id = record.id ?? randomUUIDv7();
    this.key = record.key;
  }

  /** Not for this group's listener, so it need not wait for its key. */
  passOver(): void {
    this.fate = 'pass over';
    this.key = undefined;
  }
}

import { randomUUIDv7 } from 'node:crypto';
import type { IncomingRecord } from '../ports/index.ts';
import type { Keyed } from './key-scheduler.ts';
import type { Tenure } from './tenure.ts';
import type { Slot } from './watermark.ts';

/** One record, from entering the window until it is finished or its lease ends. */
export class Job implements Keyed<Job> {
  readonly record: IncomingRecord;
  readonly tenure: Tenure;
  readonly slot: Slot<unknown>;
  /** Made up for a record that came with none. */
  readonly id: string;
  readonly key: string | undefined;
  behind: Job | undefined = undefined;
  /** Attempts spent. */
  attempts = 0;
  /** Runs that failed through no fault of the message's. */
  postponements = 0;

  constructor(record: IncomingRecord, tenure: Tenure, slot: Slot<unknown>) {
    this.record = record;
    this.tenure = tenure;
    this.slot = slot;
    this.id = record.id ?? randomUUIDv7();
    this.key = record.key;
  }
}

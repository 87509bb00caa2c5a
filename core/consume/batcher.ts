import type { Job } from './job.ts';

export interface BatchSource {
  /** The next job whose turn has come, now holding its key. */
  take(): Job | undefined;
  putBack(job: Job): void;
  /** Whether a job that waits behind another may go into that one's batch. */
  mayFollow(job: Job): boolean;
  wakeAt(time: number): void;
}

/** Forms batches. A key's jobs lie next to each other and in order, so one key alone can fill a batch. */
export class Batcher {
  readonly #size: number;
  readonly #wait: number;
  readonly #source: BatchSource;
  #waitingSince: number | undefined;

  constructor({ size, wait }: { size: number; wait: number }, source: BatchSource) {
    this.#size = size;
    this.#wait = wait;
    this.#source = source;
  }

  /** A full batch, or a smaller one that has waited long enough. */
  next(): Job[] | undefined {
    const source = this.#source;
    const heads: Job[] = [];
    const jobs: Job[] = [];
    let isUrgent = false;
    for (let head = source.take(); head; head = source.take()) {
      const { batchLimit } = heads[0] ?? head;
      const room = batchLimit ?? this.#size;
      isUrgent ||= head.batchLimit !== undefined || head.tenure.isLeaving;
      // The suspects of a failed batch stay among themselves.
      if (head.batchLimit !== batchLimit) {
        source.putBack(head);
        break;
      }
      heads.push(head);
      jobs.push(head);
      for (let job = head.behind; job && jobs.length < room; job = job.behind) {
        if (job.batchLimit !== batchLimit || !source.mayFollow(job)) break;
        jobs.push(job);
      }
      if (jobs.length >= room) break;
    }

    const now = performance.now();
    const due = (this.#waitingSince ?? now) + this.#wait;
    if (jobs.length === 0 || jobs.length === this.#size || isUrgent || now >= due) {
      this.#waitingSince = undefined;
      return jobs.length > 0 ? jobs : undefined;
    }
    this.#waitingSince ??= now;
    for (const head of heads) source.putBack(head);
    source.wakeAt(due);
    return undefined;
  }
}

import { RedomqError } from '../ports/index.ts';
import { Alarm } from '../util/alarm.ts';
import { Delivery } from './delivery.ts';
import type { Job } from './job.ts';
import type { Tenure } from './tenure.ts';

/** How long, at most, a listener that timed out may take to notice before its key goes on without it. */
const longestGrace = 5000;

export interface Run {
  readonly job: Job;
  readonly delivery: Delivery;
  /** Its place among the running, or -1. */
  index: number;
  deadline: number;
  timedOut: RedomqError | undefined;
}

/** The listeners that have started and not ended, with one timer for all their timeouts. */
export class RunningListeners {
  // Not a Set, whose churn would keep finished runs from being collected young.
  readonly #runs: Run[] = [];
  readonly #timeout: number | undefined;
  readonly #giveUp: (run: Run, error: RedomqError) => void;
  readonly #alarm = new Alarm(() => this.#expire());

  constructor(timeout: number | undefined, giveUp: (run: Run, error: RedomqError) => void) {
    this.#timeout = timeout;
    this.#giveUp = giveUp;
  }

  get size(): number {
    return this.#runs.length;
  }

  add(job: Job, delivery: Delivery): Run {
    const deadline = this.#timeout === undefined ? Infinity : performance.now() + this.#timeout;
    const run = { job, delivery, index: this.#runs.length, deadline, timedOut: undefined };
    this.#runs.push(run);
    this.#alarm.ringBy(deadline);
    return run;
  }

  /** Returns false for a run that was given up. */
  remove(run: Run): boolean {
    if (run.index < 0) return false;
    const last = this.#runs.pop()!;
    if (last !== run) this.#runs[(last.index = run.index)] = last;
    run.index = -1;
    return true;
  }

  abort(tenure: Tenure): void {
    for (const { job, delivery } of this.#runs) {
      if (job.tenure === tenure) Delivery.abort(delivery, tenure.signal.reason as RedomqError);
    }
  }

  close(): void {
    this.#alarm.cancel();
  }

  #expire(): void {
    const now = performance.now();
    for (const run of this.#runs.slice()) {
      if (run.deadline <= now && run.timedOut) {
        this.#giveUp(run, run.timedOut);
        continue;
      }
      if (run.deadline <= now) {
        run.timedOut = new RedomqError('TIMEOUT', `The listener took longer than its timeout of ${this.#timeout} ms.`);
        run.deadline = now + Math.min(this.#timeout!, longestGrace);
        Delivery.abort(run.delivery, run.timedOut);
      }
      this.#alarm.ringBy(run.deadline);
    }
  }
}

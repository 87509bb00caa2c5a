import { RedomqError } from '../ports/index.ts';
import { Alarm } from '../util/alarm.ts';
import { Delivery } from './delivery.ts';
import type { Tenure } from './tenure.ts';

/** How long, at most, an interrupted listener may take to notice before its key goes on without it. */
const longestGrace = 5000;

export interface Run {
  readonly deliveries: readonly Delivery[];
  /** On the `performance.now()` clock. */
  readonly started: number;
  /** Its place among the running, or -1. */
  index: number;
  deadline: number;
  /** Set once the run counts as failed, however it ends. */
  interruption: RedomqError | undefined;
  /** Set while a step that holds a claim waits for the listener: that step, not the dispatcher, gives it up. */
  giveUp: (() => void) | undefined;
}

/** The listeners that have started and not ended, with one timer for all their timeouts. */
export class RunningListeners {
  // Not a Set, whose churn would keep finished runs from being collected young.
  readonly #runs: Run[] = [];
  readonly #timeout: number;
  readonly #giveUp: (run: Run) => void;
  readonly #alarm = new Alarm(() => this.#expire());

  constructor(timeout: number | undefined, giveUp: (run: Run) => void) {
    this.#timeout = timeout ?? Infinity;
    this.#giveUp = giveUp;
  }

  get size(): number {
    return this.#runs.length;
  }

  get all(): Run[] {
    return this.#runs.slice();
  }

  /** Without `isTimed`, the timeout waits for `time`. */
  add(deliveries: readonly Delivery[], isTimed: boolean): Run {
    const started = performance.now();
    const run = {
      deliveries,
      started,
      index: this.#runs.length,
      deadline: isTimed ? started + this.#timeout : Infinity,
      interruption: undefined,
      giveUp: undefined,
    };
    this.#runs.push(run);
    this.#alarm.ringBy(run.deadline);
    return run;
  }

  /**
   * Times the listener alone, in a run that first waited for the inbox or dedup: that wait is not the message's fault.
   * If the listener outlasts its grace, this rejects, provided that `fence` could stop it from doing harm.
   */
  async time(delivery: Delivery, listener: () => unknown, fence: (() => void) | undefined): Promise<void> {
    const run = this.#runs.find(({ deliveries }) => deliveries.includes(delivery));
    Delivery.throwIfAborted(run?.deliveries ?? [delivery]);
    const outcome = Promise.withResolvers<unknown>();
    run!.giveUp = () => {
      run!.deadline = Infinity;
      fence?.();
      if (fence) outcome.reject(run!.interruption);
    };
    this.#alarm.ringBy((run!.deadline = performance.now() + this.#timeout));
    try {
      Promise.try(listener).then(outcome.resolve, outcome.reject);
      await outcome.promise;
    } finally {
      run!.deadline = Infinity;
      run!.giveUp = undefined;
    }
    // An aborted run counts as failed or superseded, so it must leave no effect and no mark.
    Delivery.throwIfAborted(run!.deliveries);
  }

  /** Returns false for a run that was given up. */
  remove(run: Run): boolean {
    if (run.index < 0) return false;
    const last = this.#runs.pop()!;
    if (last !== run) this.#runs[(last.index = run.index)] = last;
    run.index = -1;
    return true;
  }

  /** Aborts the run, and gives it up if it has not ended after a grace. */
  interrupt(run: Run, reason: RedomqError): void {
    if (run.interruption) return;
    run.interruption = reason;
    run.deadline = performance.now() + Math.min(this.#timeout, longestGrace);
    this.#alarm.ringBy(run.deadline);
    for (const delivery of run.deliveries) Delivery.abort(delivery, reason);
  }

  abort(tenure: Tenure): void {
    for (const delivery of this.#runs.flatMap(({ deliveries }) => deliveries)) {
      if (Delivery.jobOf(delivery).tenure === tenure) Delivery.abort(delivery, tenure.signal.reason as RedomqError);
    }
  }

  close(): void {
    this.#alarm.cancel();
  }

  #expire(): void {
    const now = performance.now();
    for (const run of this.all) {
      if (run.deadline > now) this.#alarm.ringBy(run.deadline);
      else if (run.interruption && run.giveUp) run.giveUp();
      else if (run.interruption) this.#giveUp(run);
      else
        this.interrupt(
          run,
          new RedomqError('TIMEOUT', `The listener took longer than its timeout of ${this.#timeout} ms.`),
        );
    }
  }
}

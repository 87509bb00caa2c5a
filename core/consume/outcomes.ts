import type { Topic } from '../api/index.ts';
import type { Runtime } from '../runtime.ts';
import { recoveryDelay } from '../util/time.ts';
import { DeadLetterWriter } from './dead-letters.ts';
import { Undecodable } from './decode.ts';
import { Delivery } from './delivery.ts';
import type { Doom, Job } from './job.ts';
import type { KeyScheduler } from './key-scheduler.ts';
import { ClaimedElsewhere } from './once.ts';
import type { ConsumerSettings } from './options.ts';
import { isStoreOutage, judge } from './retry-policy.ts';
import type { Tenure } from './tenure.ts';

/** A job that has failed, or is being skipped, and still holds its key. */
export interface Hold {
  delivery: Delivery;
  error: unknown;
  /** On the `performance.now()` clock. */
  readonly since: number;
  /** Runs that failed through no fault of the message's. */
  postponements: number;
  backoff: NodeJS.Timeout | undefined;
  isDeadLettering: boolean;
  /** Resolves to whether it was dead-lettered. */
  readonly end: PromiseWithResolvers<boolean>;
}

interface OutcomesHost {
  readonly source: string;
  dispatch(): void;
}

/** What becomes of a job that has started: it is finished, tried again, dead-lettered, or left to the next owner. */
export class Outcomes {
  readonly holds = new Map<Job, Hold>();
  readonly #runtime: Runtime;
  readonly #settings: ConsumerSettings;
  readonly #scheduler: KeyScheduler<Job>;
  readonly #deadLetters: DeadLetterWriter;
  readonly #host: OutcomesHost;

  constructor(
    runtime: Runtime,
    topic: Topic<unknown, unknown>,
    settings: ConsumerSettings,
    scheduler: KeyScheduler<Job>,
    host: OutcomesHost,
  ) {
    this.#runtime = runtime;
    this.#settings = settings;
    this.#scheduler = scheduler;
    this.#deadLetters = new DeadLetterWriter(runtime, topic, settings.group);
    this.#host = host;
  }

  succeeded(deliveries: readonly Delivery[]): void {
    for (let index = 0; index < deliveries.length; index++) {
      const job = Delivery.jobOf(deliveries[index]!);
      this.finish(job, index + 1 < deliveries.length && job.behind === Delivery.jobOf(deliveries[index + 1]!));
    }
  }

  failed(deliveries: readonly Delivery[], error: unknown): void {
    if (deliveries.length > 1)
      return this.#split(
        deliveries.map((delivery) => Delivery.jobOf(delivery)),
        error,
      );
    const message = deliveries[0]!;
    const job = Delivery.jobOf(message);
    if (job.tenure.hasEnded) return this.#abandon(job);
    const { reporter } = this.#runtime;
    const hold = this.hold(message, error);
    if (!job.fate && (isStoreOutage(error) || error instanceof ClaimedElsewhere) && this.#mayRunAgain) {
      if (isStoreOutage(error)) reporter.failing(this, this.#host.source, error);
      return this.#backOff(job, hold, recoveryDelay(++hold.postponements));
    }
    job.attempts++;
    if (typeof job.fate === 'object') return this.deadLetter(job, job.fate);
    const verdict = judge(error, message, this.#settings.retry, reporter);
    if (typeof verdict === 'string') return this.deadLetter(job, { reason: verdict, error });
    this.#backOff(job, hold, verdict);
    if (!job.tenure.isLeaving) reporter.emit('retry', { message, group: this.#settings.group, error, delay: verdict });
  }

  /** `passesKeyOn`: the next job of its key ran in the same batch, and is about to be finished too. */
  finish(job: Job, passesKeyOn = false): void {
    if (this.holds.size > 0) this.#letGo(job, false);
    if (passesKeyOn) job.behind = undefined;
    else this.#scheduler.release(job);
    job.tenure.finished(job);
  }

  deadLetter(job: Job, doom: Doom): void {
    const hold = this.holds.get(job);
    if (hold) hold.isDeadLettering = true;
    void this.#deadLetters.write(job, doom).then((isStored) => {
      this.#letGo(job, isStored);
      if (isStored) this.finish(job);
      else this.#abandon(job);
      this.#host.dispatch();
    });
  }

  hold(delivery: Delivery, error: unknown): Hold {
    const hold = this.holds.getOrInsertComputed(Delivery.jobOf(delivery), () => ({
      delivery,
      error,
      since: performance.now(),
      postponements: 0,
      backoff: undefined,
      isDeadLettering: false,
      end: Promise.withResolvers(),
    }));
    return Object.assign(hold, { delivery, error });
  }

  /** Takes a held job that is not running out of its wait. Returns false if it waits behind another of its key. */
  recall(job: Job, hold: Hold): boolean {
    if (!hold.backoff) return this.#scheduler.withdraw(job);
    clearTimeout(hold.backoff);
    hold.backoff = undefined;
    return true;
  }

  /** Leaves a job that is not running to the next owner, and with it whatever waits behind it. */
  refuse(job: Job): void {
    this.#letGo(job, false);
    const { tenure } = job;
    tenure.abandon(job);
    // Resequencing may have put records of a lower index behind it.
    if (this.#settings.resequence)
      for (let next = job.behind; next?.tenure === tenure; next = next.behind) tenure.abandon(next);
    this.#scheduler.release(job);
  }

  cancelBackoffs(tenure: Tenure): void {
    for (const [job, hold] of this.holds) {
      if (job.tenure !== tenure) continue;
      if (hold.backoff && this.recall(job, hold)) this.refuse(job);
      else if (tenure.hasEnded) this.#letGo(job, false);
    }
  }

  get #mayRunAgain(): boolean {
    return this.#settings.delivery === 'at-least-once';
  }

  /** Halves a failed batch until the message at fault fails alone. Only then does it spend an attempt. */
  #split(jobs: readonly Job[], error: unknown): void {
    const hasRun = !(error instanceof Undecodable);
    jobs.forEach((job, index) => {
      job.batchLimit = Math.ceil(jobs.length / 2);
      if (hasRun && !this.#mayRunAgain) {
        job.attempts++;
        job.fate ??= { reason: 'attempts', error };
      }
      job.tenure.interrupted(job);
      if (jobs[index - 1]?.behind !== job) this.#scheduler.offerAgain(job);
    });
  }

  #backOff(job: Job, hold: Hold, delay: number): void {
    if (job.tenure.isLeaving) return this.#abandon(job);
    job.tenure.interrupted(job);
    job.batchLimit = 1;
    hold.backoff = setTimeout(() => {
      hold.backoff = undefined;
      this.#scheduler.offerAgain(job);
      this.#host.dispatch();
    }, delay);
  }

  #abandon(job: Job): void {
    job.tenure.interrupted(job);
    this.refuse(job);
  }

  #letGo(job: Job, isDeadLettered: boolean): void {
    const hold = this.holds.get(job);
    if (!hold) return;
    this.holds.delete(job);
    hold.end.resolve(isDeadLettered);
    if (hold.postponements > 0) this.#runtime.reporter.recovered(this);
  }
}

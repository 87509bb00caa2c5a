import { AsyncLocalStorage } from 'node:async_hooks';
import { detached } from '../ambient.ts';
import type { Topic } from '../api/index.ts';
import type { Capabilities, Lease, RedomqError } from '../ports/index.ts';
import type { Runtime } from '../runtime.ts';
import { recoveryDelay } from '../util/time.ts';
import { DeadLetterWriter } from './dead-letters.ts';
import type { Invoke } from './decode.ts';
import { Delivery } from './delivery.ts';
import type { Job } from './job.ts';
import { KeyScheduler } from './key-scheduler.ts';
import { ClaimedElsewhere } from './once.ts';
import type { ConsumerSettings } from './options.ts';
import { isStoreOutage, judge } from './retry-policy.ts';
import { type Run, RunningListeners } from './running-listeners.ts';
import { Tenure, type TenureHost } from './tenure.ts';

/** The body bytes that a consumer fetches ahead, over all its partitions. */
const bytesPerConsumer = 32 * 2 ** 20;

/**
 * Runs one consumer's listeners: one per key at a time, up to `concurrency` in all, retrying in place.
 * Keys are held across leases, so a redelivery waits for the run that it supersedes.
 */
export class Dispatcher implements TenureHost {
  readonly tenures = new Set<Tenure>();
  readonly window: number;
  /** Names the consumer in `health()`. */
  readonly source: string;
  isPaused = false;
  readonly #runtime: Runtime;
  readonly #topic: string;
  readonly #settings: ConsumerSettings;
  readonly #invoke: Invoke;
  readonly #scheduler = new KeyScheduler<Job>();
  readonly #running: RunningListeners;
  readonly #backoffs = new Map<Job, NodeJS.Timeout>();
  readonly #deadLetters: DeadLetterWriter;
  readonly #inListenerContext: (run: () => void) => void;
  #isDispatching = false;

  constructor(runtime: Runtime, topic: Topic<unknown, unknown>, settings: ConsumerSettings, invoke: Invoke) {
    this.window = settings.window;
    this.source = `consumer ${topic.name}/${settings.group}`;
    this.#runtime = runtime;
    this.#topic = topic.name;
    this.#settings = settings;
    this.#invoke = invoke;
    this.#running = new RunningListeners(settings.timeout, (run, error) => this.#settled(run, true, error));
    this.#deadLetters = new DeadLetterWriter(runtime, topic, settings.group);
    const ambient = {
      consumer: this,
      scope: undefined,
      isRunning: () => this.#isDispatching || this.#running.size > 0,
    };
    this.#inListenerContext = detached(() => runtime.ambient.run(ambient, () => AsyncLocalStorage.snapshot()));
  }

  get bytesPerLease(): number {
    return bytesPerConsumer / this.tenures.size;
  }

  assign(lease: Lease, capabilities: Capabilities): Tenure {
    const tenure = new Tenure(lease, capabilities, this);
    this.tenures.add(tenure);
    return tenure;
  }

  schedule(job: Job): void {
    this.#scheduler.add(job);
  }

  dispatch(): void {
    if (!this.#isDispatching) this.#inListenerContext(this.#dispatchHere);
  }

  leaving(tenure: Tenure): void {
    for (const [job, timer] of this.#backoffs) {
      if (job.tenure !== tenure) continue;
      clearTimeout(timer);
      this.#backoffs.delete(job);
      tenure.abandon(job);
      this.#scheduler.release(job);
    }
  }

  ended(tenure: Tenure): void {
    this.tenures.delete(tenure);
    this.#runtime.reporter.recovered(tenure);
    this.#runtime.reporter.recovered(this);
    this.#running.abort(tenure);
    this.#scheduler.discard((job) => job.tenure.hasEnded);
    // Not at once: the driver may be about to take other leases as well.
    queueMicrotask(() => this.dispatch());
  }

  ackOutcome(tenure: Tenure, error: RedomqError | undefined): void {
    const { reporter } = this.#runtime;
    if (!error) reporter.recovered(tenure);
    else if (error.retryable) reporter.degraded(tenure, this.source, error);
    else reporter.failing(tenure, this.source, error);
  }

  close(): void {
    this.#running.close();
    this.#runtime.reporter.recovered(this);
  }

  readonly #dispatchHere = (): void => {
    this.#isDispatching = true;
    while (!this.isPaused && this.#running.size < this.#settings.concurrency) {
      const job = this.#scheduler.take();
      if (!job) break;
      if (job.tenure.start(job)) this.#run(job);
      else this.#scheduler.release(job);
    }
    this.#isDispatching = false;
  };

  #run(job: Job): void {
    job.attempts++;
    const delivery = new Delivery(this.#topic, job);
    let outcome: unknown;
    try {
      outcome = this.#invoke(delivery, job.record.body);
    } catch (error) {
      return this.#failed(job, delivery, error);
    }
    if (typeof (outcome as PromiseLike<unknown> | undefined)?.then !== 'function') return this.#finished(job);
    const run = this.#running.add(job, delivery);
    Promise.resolve(outcome).then(
      () => this.#settled(run, false, undefined),
      (error: unknown) => this.#settled(run, true, error),
    );
  }

  #settled(run: Run, hasFailed: boolean, error: unknown): void {
    if (!this.#running.remove(run)) return;
    if (hasFailed || run.timedOut) this.#failed(run.job, run.delivery, run.timedOut ?? error);
    else this.#finished(run.job);
    this.dispatch();
  }

  #finished(job: Job): void {
    if (job.postponements > 0) this.#runtime.reporter.recovered(this);
    this.#scheduler.release(job);
    job.tenure.finished(job);
  }

  #failed(job: Job, message: Delivery, error: unknown): void {
    if (job.tenure.hasEnded) return this.#abandon(job);
    const { reporter } = this.#runtime;
    if (isStoreOutage(error) || error instanceof ClaimedElsewhere) {
      if (isStoreOutage(error)) reporter.failing(this, this.source, error);
      job.attempts--;
      return this.#backOff(job, recoveryDelay(++job.postponements));
    }
    const verdict = judge(error, message, this.#settings.retry, reporter);
    if (typeof verdict === 'number') {
      if (!job.tenure.isLeaving)
        reporter.emit('retry', { message, group: this.#settings.group, error, delay: verdict });
      return this.#backOff(job, verdict);
    }
    void this.#deadLetters.write(job, verdict, error).then((isStored) => {
      if (isStored) this.#finished(job);
      else this.#abandon(job);
      this.dispatch();
    });
  }

  #backOff(job: Job, delay: number): void {
    if (job.tenure.isLeaving) return this.#abandon(job);
    job.tenure.interrupted(job);
    this.#backoffs.set(
      job,
      setTimeout(() => this.#retry(job), delay),
    );
  }

  #retry(job: Job): void {
    this.#backoffs.delete(job);
    this.#scheduler.offerAgain(job);
    this.dispatch();
  }

  #abandon(job: Job): void {
    job.tenure.interrupted(job);
    this.#scheduler.release(job);
  }
}

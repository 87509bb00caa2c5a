import { AsyncLocalStorage } from 'node:async_hooks';
import { detached } from '../ambient.ts';
import type { Topic } from '../api/index.ts';
import type { Capabilities, Lease, RedomqError } from '../ports/index.ts';
import type { Runtime } from '../runtime.ts';
import { Alarm } from '../util/alarm.ts';
import { Pacer } from '../util/pacer.ts';
import { TimeSlice } from '../util/time-slice.ts';
import { Batcher } from './batcher.ts';
import { Delivery, type Invoke } from './delivery.ts';
import type { Job } from './job.ts';
import { KeyScheduler } from './key-scheduler.ts';
import type { ConsumerSettings } from './options.ts';
import { Outcomes } from './outcomes.ts';
import type { Pipeline } from './pipeline.ts';
import { Resequencer, type ResequenceSettings } from './resequencer.ts';
import { type Run, RunningListeners } from './running-listeners.ts';
import { expiryOf, isForGroup } from './screen.ts';
import { reportAckOutcome, Tenure, type TenureHost } from './tenure.ts';

/** The body bytes that a consumer fetches ahead, over all its partitions. */
const bytesPerConsumer = 32 * 2 ** 20;

/**
 * Starts one consumer's listeners: one per key at a time, and up to `concurrency` in all.
 * Keys are held across leases, so a redelivery waits for the run that it supersedes.
 */
export class Dispatcher implements TenureHost {
  readonly tenures = new Set<Tenure>();
  readonly running: RunningListeners;
  readonly outcomes: Outcomes;
  readonly window: number;
  /** Names the consumer in `health()`. */
  readonly source: string;
  isPaused = false;
  readonly #runtime: Runtime;
  readonly #topic: Topic<unknown, unknown>;
  readonly #settings: ConsumerSettings;
  readonly #invoke: Invoke;
  readonly #scheduler = new KeyScheduler<Job>();
  readonly #resequencers = new Map<Tenure, Resequencer>();
  /** By partition, those whose lease ended with nothing unfinished. */
  readonly #restingResequencers = new Map<number, Resequencer>();
  readonly #batcher: Batcher | undefined;
  readonly #pacer: Pacer | undefined;
  readonly #slice = new TimeSlice(() => this.dispatch());
  readonly #alarm = new Alarm(() => this.dispatch());
  readonly #inListenerContext: (run: () => void) => void;
  #isDispatching = false;

  constructor(runtime: Runtime, topic: Topic<unknown, unknown>, settings: ConsumerSettings, pipeline: Pipeline) {
    this.window = settings.window;
    this.source = `consumer ${topic.name}/${settings.group}`;
    this.running = new RunningListeners(settings.timeout, (run) => this.#settled(run, true, undefined));
    this.outcomes = new Outcomes(runtime, topic, settings, this.#scheduler, this);
    this.#runtime = runtime;
    this.#topic = topic;
    this.#settings = settings;
    this.#invoke = pipeline(this.running);
    this.#pacer = settings.rateLimit ? new Pacer(settings.rateLimit) : undefined;
    this.#batcher =
      settings.batch &&
      new Batcher(settings.batch, {
        take: () => this.#take(),
        putBack: (job) => this.#scheduler.offerAgain(job),
        mayFollow: (job) => job.tenure.allows(job) && !this.#fateOf(job),
        wakeAt: (time) => this.#alarm.ringBy(time),
      });
    const ambient = { consumer: this, scope: undefined, isRunning: () => this.#isDispatching || this.running.size > 0 };
    this.#inListenerContext = detached(() => runtime.ambient.run(ambient, () => AsyncLocalStorage.snapshot()));
  }

  get bytesPerLease(): number {
    return bytesPerConsumer / this.tenures.size;
  }

  assign(lease: Lease, capabilities: Pick<Capabilities, 'window' | 'readsAhead'>): Tenure {
    const tenure = new Tenure(lease, capabilities, this);
    this.tenures.add(tenure);
    const { resequence } = this.#settings;
    if (resequence) this.#resequencers.set(tenure, this.#resequencerFor(lease.partition, resequence));
    return tenure;
  }

  schedule(job: Job): void {
    if (!isForGroup(job.record, this.#settings)) job.passOver();
    if (this.#settings.resequence) this.#resequencers.get(job.tenure)?.add(job);
    else this.#scheduler.add(job);
  }

  dispatch(): void {
    if (!this.#isDispatching) this.#inListenerContext(this.#dispatchHere);
  }

  leaving(tenure: Tenure): void {
    this.outcomes.cancelBackoffs(tenure);
    const resequencer = this.#resequencers.get(tenure);
    this.#resequencers.delete(tenure);
    // What is unfinished comes again, and must not then be taken for a repeat.
    if (resequencer && tenure.isIdle) this.#restingResequencers.set(tenure.partition, resequencer);
    else for (const job of resequencer?.close() ?? []) tenure.abandon(job);
    // Not at once: the driver may be about to take other leases as well.
    queueMicrotask(() => this.dispatch());
  }

  ended(tenure: Tenure): void {
    this.tenures.delete(tenure);
    this.ackOutcome(tenure, undefined);
    this.running.abort(tenure);
    this.#scheduler.discard((job) => job.tenure.hasEnded);
  }

  ackOutcome(owner: object, error: RedomqError | undefined): void {
    reportAckOutcome(this.#runtime.reporter, owner, this.source, error);
  }

  close(): void {
    this.running.close();
    this.#alarm.cancel();
  }

  #resequencerFor(partition: number, settings: ResequenceSettings): Resequencer {
    const resting = this.#restingResequencers.get(partition);
    this.#restingResequencers.delete(partition);
    return (
      resting?.renew() ??
      new Resequencer(settings, {
        emit: (job) => this.#scheduler.add(job),
        dispatch: () => this.dispatch(),
        isBlind: ({ tenure }) =>
          this.isPaused || this.outcomes.holds.keys().some((job) => job.tenure === tenure && tenure.isStalledBy(job)),
        report: (error) => this.#runtime.reporter.error(error),
      })
    );
  }

  readonly #dispatchHere = (): void => {
    this.#isDispatching = true;
    while (!this.isPaused && this.running.size < this.#settings.concurrency) {
      if (this.#slice.isUsedUp(performance.now())) break;
      if (this.#pacer && performance.now() < this.#pacer.nextSlot) {
        this.#alarm.ringBy(this.#pacer.nextSlot);
        break;
      }
      const next = this.#batcher ? this.#batcher.next() : this.#take();
      if (!next) break;
      this.#run(Array.isArray(next) ? next.map((job) => this.#start(job)) : [this.#start(next)]);
    }
    this.#isDispatching = false;
  };

  /** The next job for the listener. Those that are not for it are dealt with on the way. */
  #take(): Job | undefined {
    for (let job = this.#scheduler.take(); job; job = this.#scheduler.take()) {
      if (!job.tenure.allows(job)) {
        this.outcomes.refuse(job);
        continue;
      }
      const fate = this.#fateOf(job);
      if (!fate) return job;
      job.tenure.start(job);
      if (fate === 'pass over') this.outcomes.finish(job);
      else this.outcomes.deadLetter(job, fate);
    }
    return undefined;
  }

  #fateOf(job: Job): Job['fate'] {
    return (job.fate ??= expiryOf(job.record, this.#topic.options.ttl));
  }

  #start(job: Job): Delivery {
    job.tenure.start(job);
    return new Delivery(this.#topic.name, job);
  }

  #run(deliveries: readonly Delivery[]): void {
    this.#pacer?.spend(deliveries.length, performance.now());
    let outcome: unknown;
    try {
      outcome = this.#invoke(deliveries);
    } catch (error) {
      return this.outcomes.failed(deliveries, error);
    }
    if (typeof (outcome as PromiseLike<unknown> | undefined)?.then !== 'function')
      return this.outcomes.succeeded(deliveries);
    const run = this.running.add(deliveries, !this.#settings.inbox && !this.#settings.dedup);
    Promise.resolve(outcome).then(
      () => this.#settled(run, false, undefined),
      (error: unknown) => this.#settled(run, true, error),
    );
  }

  #settled(run: Run, hasFailed: boolean, error: unknown): void {
    if (!this.running.remove(run)) return;
    if (hasFailed || run.interruption) this.outcomes.failed(run.deliveries, run.interruption ?? error);
    else this.outcomes.succeeded(run.deliveries);
    this.dispatch();
  }
}

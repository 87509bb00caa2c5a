import { detached } from '../ambient.ts';
import { type AppendFailure, type AppendFailures, RedomqError, toRedomqError } from '../ports/index.ts';
import type { Reporter } from '../reporter.ts';
import { interrupted, type OpenTopic } from '../supervise/topic-access.ts';
import { Alarm } from '../util/alarm.ts';
import { Tally } from '../util/tally.ts';
import { pause, recoveryDelay, settledOrAborted, sharedController } from '../util/time.ts';
import { backlogOf } from './lag.ts';
import type { Outgoing } from './outgoing.ts';
import { Batch } from './partition-queue.ts';
import type { Outlet, Route } from './route.ts';
import { SendQueues } from './send-queues.ts';

/** Gets one topic's records to the broker: batches them, keeps one append per lane under way, and resends. */
export class TopicSender {
  readonly #topic: Route;
  readonly #reporter: Reporter;
  readonly #queues = new SendQueues();
  readonly #expiry = new Alarm(() => this.#expire());
  readonly #laneControllers = new Map<number, AbortController>();
  readonly #appends = new Tally();
  readonly #closing = sharedController();
  #isFlushDue = false;
  #isOpening = false;
  #isHeld = false;
  #lastError: RedomqError | undefined;

  constructor(topic: Route, reporter: Reporter) {
    this.#topic = topic;
    this.#reporter = reporter;
    topic.onRefresh.add((open) => void this.#adoptGrowth(open));
  }

  get unsettled(): number {
    return this.#queues.length;
  }

  enqueue(record: Outgoing, deadline: number): void {
    this.#queues.push(record);
    this.#expiry.ringBy(deadline);
    this.#scheduleFlush();
  }

  close(error: RedomqError): void {
    this.#closing.abort(error);
    this.#fail(() => error);
    this.#expiry.cancel();
    for (const queue of this.#queues.all) clearTimeout(queue.backoff);
  }

  // Not a timer: it runs as soon as this turn of the event loop has made all its sends.
  #scheduleFlush(): void {
    if (this.#isFlushDue) return;
    this.#isFlushDue = true;
    detached(setImmediate, () => this.#flush());
  }

  #flush(): void {
    this.#isFlushDue = false;
    const queues = this.#queues;
    if (queues.isEmpty) return this.#recovered();
    if (this.#isHeld) return;
    const open = this.#topic.current;
    if (!open) return void this.#open();
    if (queues.partitions === 0 || open.handle.partitions < queues.partitions) {
      if (queues.inFlight.size > 0) return;
      queues.place(open.handle);
    }
    const lanes = Math.min(open.lanes, queues.partitions);
    for (let lane = 0; lane < lanes; lane++) {
      if (queues.inFlight.has(lane)) continue;
      const batch = new Batch(open.handle.limits);
      queues.fill(batch, lane, lanes);
      if (batch.records.length > 0) void this.#append(open, lane, batch.records);
    }
    // What was taken may all have been withdrawn, with more behind it.
    if (queues.inFlight.size === 0 && queues.all.some((queue) => !queue.isEmpty && !queue.backoff))
      this.#scheduleFlush();
  }

  async #open(): Promise<void> {
    if (this.#isOpening) return;
    this.#isOpening = true;
    for (let failures = 1; !this.#queues.isEmpty && !this.#topic.current && !this.#closing.signal.aborted; failures++) {
      try {
        await this.#topic.open(this.#closing.signal);
      } catch (thrown) {
        const error = toRedomqError(thrown, 'BROKER_UNAVAILABLE', `Cannot open topic ${this.#topic.spec.name}`);
        if (!error.retryable) {
          this.#fail(() => error);
          break;
        }
        this.#degraded(error);
        await pause(recoveryDelay(failures), this.#closing.signal);
      }
    }
    this.#isOpening = false;
    if (this.#queues.inFlight.size === 0 || this.#topic.current) this.#scheduleFlush();
  }

  async #append(open: Outlet, lane: number, records: readonly Outgoing[]): Promise<void> {
    const { signal } = this.#laneControllers.getOrInsertComputed(lane, sharedController);
    const wasUncertain = new Set<Outgoing>();
    for (const record of records) {
      if (record.stored === 'maybe') wasUncertain.add(record);
      record.stored = 'maybe';
    }
    this.#queues.inFlight.set(lane, records);
    this.#appends.begin();
    let failures: AppendFailures;
    try {
      failures = await open.handle.append(records, signal);
    } catch (thrown) {
      const error = toRedomqError(thrown, 'BROKER_UNAVAILABLE', `Cannot send to topic ${this.#topic.spec.name}`);
      const failure = { error, stored: error.stored ?? 'maybe' };
      failures = new Map(records.map((_, index) => [index, failure]));
    }
    this.#queues.inFlight.delete(lane);
    this.#appends.end();
    if (failures.size > 0) {
      this.#handleFailures(open, records, failures, wasUncertain);
    } else {
      for (const record of records) record.call?.settle(record);
      if (this.#lastError) this.#noteSuccess(records);
    }
    this.#scheduleFlush();
  }

  #handleFailures(
    open: Outlet,
    records: readonly Outgoing[],
    failures: AppendFailures,
    wasUncertain: Set<Outgoing>,
  ): void {
    const failedKeys = new Set<string | undefined>();
    const refused = new Map<Outgoing, RedomqError>();
    records.forEach((record, index) => {
      const failure = failures.get(index);
      // Behind a failed record of its key, one that was stored is out of order, and has to follow it again.
      if (!failure && (record.key === undefined || !failedKeys.has(record.key))) return record.call?.settle(record);
      failedKeys.add(record.key);
      if (!record.call) return;
      if (failure?.stored === 'no' && !wasUncertain.has(record)) record.stored = 'no';
      this.#queues.all[record.partition]!.resend.push(record);
      if (failure && !this.#resendLater(open, record, failure)) refused.set(record, failure.error);
    });
    if (refused.size > 0) this.#fail((record) => refused.get(record));
  }

  /** Returns false if the failure is for good. */
  #resendLater(open: Outlet, record: Outgoing, { error }: AppendFailure): boolean {
    const isInterrupted = open.link.signal.aborted;
    if (error.code === 'TOPIC_NOT_FOUND') {
      if (this.#topic.current === open) this.#topic.forget();
    } else if (!error.retryable && !isInterrupted) {
      return false;
    }
    const queue = this.#queues.all[record.partition]!;
    if (queue.backoff) return true;
    this.#degraded(isInterrupted ? interrupted(open.link) : error);
    queue.backoff = setTimeout(
      () => {
        queue.backoff = undefined;
        this.#scheduleFlush();
      },
      recoveryDelay(++queue.failures),
    );
    return true;
  }

  #expire(): void {
    const now = performance.now();
    const cause = this.#topic.outage ?? this.#lastError;
    const why = cause?.message ?? 'The broker is slow, or is holding back publishers.';
    const message = `The send to topic ${this.#topic.spec.name} timed out. ${why}`;
    const timeout = new RedomqError('TIMEOUT', message, { cause });
    this.#fail(({ call }) => {
      if (call!.deadline <= now) return timeout;
      // A sweep visits every record, so deadlines that lie close together share one.
      this.#expiry.ringBy(Math.max(call!.deadline, now + 50));
      return undefined;
    });
  }

  #fail(verdict: (record: Outgoing) => RedomqError | undefined): void {
    const gaps = this.#queues.fail(verdict);
    if (gaps.size > 0) this.#topic.callOrder.failBehind(gaps);
    for (const [lane, records] of this.#queues.inFlight) {
      if (records.some((record) => record.call)) continue;
      this.#laneControllers.get(lane)?.abort(new RedomqError('TIMEOUT', 'Nobody waits for this append any more.'));
      this.#laneControllers.delete(lane);
    }
    if (this.#queues.isEmpty || this.#closing.signal.aborted) this.#recovered();
  }

  /** New partitions move keys, which keeps their order only if sends pause until the old ones are empty. */
  async #adoptGrowth(open: OpenTopic): Promise<void> {
    const queues = this.#queues;
    if (this.#isHeld || queues.partitions === 0 || open.handle.partitions <= queues.partitions) return;
    this.#isHeld = true;
    await settledOrAborted(this.#appends.idle(), AbortSignal.timeout(1000));
    // Without admin calls, the broker places the keys itself.
    const isClear = async () =>
      !open.link.connection.admin || (await backlogOf(this.#topic.spec.name, open.link, async () => open)) === 0;
    const isQuiet = this.#appends.count === 0 && queues.all.every(({ resend }) => resend.length === 0);
    if (isQuiet && (await isClear().catch(() => false))) queues.place(open.handle);
    this.#isHeld = false;
    this.#scheduleFlush();
  }

  #degraded(error: RedomqError): void {
    this.#lastError = error;
    this.#reporter.degraded(this, `producer ${this.#topic.spec.name}`, error);
  }

  #noteSuccess(records: readonly Outgoing[]): void {
    const queues = this.#queues.all;
    for (const record of records) queues[record.partition]!.failures = 0;
    if (queues.every((queue) => queue.failures === 0 || queue.isEmpty)) this.#recovered();
  }

  #recovered(): void {
    if (!this.#lastError) return;
    this.#lastError = undefined;
    this.#reporter.recovered(this);
    for (const queue of this.#queues.all) queue.failures = 0;
  }
}

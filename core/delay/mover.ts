import type { Topic } from '../api/index.ts';
import type { Job } from '../consume/job.ts';
import { Membership } from '../consume/membership.ts';
import { reportAckOutcome, Tenure, type TenureHost } from '../consume/tenure.ts';
import { own } from '../own-properties.ts';
import { delayTopic, moverGroup } from '../own-topics.ts';
import { type RedomqError, toRedomqError } from '../ports/index.ts';
import { Outgoing } from '../produce/outgoing.ts';
import { defaultSendTimeout } from '../produce/sender.ts';
import type { Runtime } from '../runtime.ts';
import { groupSpec, type TopicAccess } from '../supervise/topic-access.ts';
import { Alarm } from '../util/alarm.ts';
import { ignore, pause, recoveryDelay, sharedController } from '../util/time.ts';
import { waiting, type Waypoint, waypointIn } from './levels.ts';

/** Each look goes through all that is in memory, so messages that fall due this close together share one. */
const tick = 20;
const refusedDelay = 64_000;
const trimInterval = 600_000;

interface Waiting extends Waypoint {
  readonly job: Job;
}

/** A member of a delay topic's group. It moves each message on when its hold ends, and acks it once that is stored. */
export class Mover implements TenureHost {
  readonly membership: Membership;
  readonly window = 1024;
  readonly bytesPerLease = 2 * 2 ** 20;
  readonly isPaused = false;
  readonly #runtime: Runtime;
  readonly #target: TopicAccess;
  readonly #levels: TopicAccess;
  readonly #source: string;
  readonly #alarm = new Alarm(() => void this.#moveDue());
  readonly #closed = sharedController();
  #waiting: Waiting[] = [];
  #isMoving = false;
  #nextTrim = 0;

  constructor(runtime: Runtime, topic: Topic<unknown, unknown>) {
    this.#runtime = runtime;
    this.#target = runtime.topics.accessTo(topic);
    this.#levels = runtime.topics.accessTo(delayTopic(topic));
    this.#source = `delay ${topic.name}`;
    this.membership = new Membership(this.#levels, groupSpec(moverGroup, 'earliest'), runtime.reporter, {
      source: this.#source,
      assign: (lease, capabilities) => new Tenure(lease, capabilities, this),
    });
  }

  schedule(job: Job): void {
    const { key, due, until } = waypointIn(job.record.properties);
    this.#waiting.push({ job, key, due, until });
    this.#wakeAt(until);
  }

  dispatch(): void {}

  leaving(tenure: Tenure): void {
    for (const { job } of this.#waiting) if (job.tenure === tenure) tenure.abandon(job);
    this.#waiting = this.#waiting.filter(({ job }) => job.tenure !== tenure);
  }

  ended(tenure: Tenure): void {
    this.ackOutcome(tenure, undefined);
  }

  ackOutcome(owner: object, error: RedomqError | undefined): void {
    reportAckOutcome(this.#runtime.reporter, owner, this.#source, error);
  }

  async close(limit: AbortSignal): Promise<void> {
    await this.membership.leave(limit);
    this.#closed.abort();
    this.#alarm.cancel();
  }

  #wakeAt(until: number, soonest = 0): void {
    if (!this.#isMoving)
      this.#alarm.ringBy(performance.now() + Math.min(Math.max(until - Date.now(), soonest), 60_000));
  }

  async #moveDue(): Promise<void> {
    if (this.#isMoving) return;
    this.#isMoving = true;
    const now = Date.now();
    const { due = [], later = [] } = Object.groupBy(this.#waiting, ({ until }) => (until <= now ? 'due' : 'later'));
    this.#waiting = later;
    for (const { job } of due) job.tenure.start(job);
    // By the time of falling due rather than by level, which keeps a key's order where its messages meet.
    let unmoved = due.sort((a, b) => a.until - b.until);
    for (let failures = 0; unmoved.length > 0; failures++) {
      if (failures > 0) await pause(recoveryDelay(failures), this.#closed.signal);
      unmoved = await this.#move(unmoved);
    }
    this.#runtime.reporter.recovered(this);
    this.#isMoving = false;
    const next = this.#waiting.reduce((earliest, { until }) => Math.min(earliest, until), Infinity);
    if (next < Infinity) this.#wakeAt(next, next > now ? tick : 0);
    if (due.length > 0) this.#trim();
  }

  /** Returns those that have to be tried again. */
  async #move(due: readonly Waiting[]): Promise<Waiting[]> {
    const records = due.map((one) => this.#onward(one));
    const terms = { timeout: defaultSendTimeout, signal: this.#closed.signal };
    await this.#runtime.sender.send(records, undefined, terms).catch((error: unknown) => {
      if (this.#closed.signal.aborted) return;
      this.#runtime.reporter.failing(
        this,
        this.#source,
        toRedomqError(error, 'BROKER_UNAVAILABLE', 'Cannot move delayed messages'),
      );
    });
    return due.flatMap((one, index) => {
      const { outcome } = records[index]!;
      const { job } = one;
      if (outcome === 'stored') job.tenure.finished(job);
      else if (job.tenure.isLeaving) job.tenure.interrupted(job);
      else if (outcome?.retryable !== false || one.until < one.due) return one;
      // Its topic refuses it for good. It waits again, rather than hold up all the others until someone mends that.
      else return { ...one, until: Date.now(), due: Date.now() + refusedDelay };
      return [];
    });
  }

  #onward({ job: { id, record }, key, due, until }: Waiting): Outgoing {
    const { [own.delay]: _, ...properties } = record.properties ?? {};
    const content = { id, body: record.body, properties };
    if (until < due) return new Outgoing(this.#levels, waiting(content, key, until, due));
    return new Outgoing(this.#target, { ...content, key, timestamp: Date.now() });
  }

  /** The delay topic has no retention, so what has moved on must be cleared away. */
  #trim(): void {
    const { link } = this.#runtime.supervisor;
    if (!link || performance.now() < this.#nextTrim) return;
    this.#nextTrim = performance.now() + trimInterval;
    link.connection.admin?.trim(this.#levels.spec.name, link.signal).catch(ignore);
  }
}

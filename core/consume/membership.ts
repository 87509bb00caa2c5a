import { addAbortListener } from 'node:events';
import { detached } from '../ambient.ts';
import { type GroupSpec, RedomqError, type Sink, toRedomqError } from '../ports/index.ts';
import type { Reporter } from '../reporter.ts';
import { dispose } from '../supervise/supervisor.ts';
import { groupSpec, interrupted, type OpenTopic, type TopicAccess } from '../supervise/topic-access.ts';
import { pause, recoveryDelay, settledOrAborted, sharedController } from '../util/time.ts';
import type { Dispatcher } from './dispatcher.ts';

/** Keeps a consumer in its group, through failed subscriptions, new connections and new partitions. */
export class Membership {
  readonly #topic: TopicAccess;
  readonly #dispatcher: Dispatcher;
  readonly #reporter: Reporter;
  readonly #leaving = sharedController();
  readonly #outOfTime = sharedController();
  readonly #joined = Promise.withResolvers<void>();
  #group: GroupSpec;
  #hasJoined = false;
  #staying: Promise<void> | undefined;

  constructor(topic: TopicAccess, group: GroupSpec, dispatcher: Dispatcher, reporter: Reporter) {
    this.#topic = topic;
    this.#group = group;
    this.#dispatcher = dispatcher;
    this.#reporter = reporter;
  }

  /** Waits through an outage; rejects if the broker refuses for good. */
  join(): Promise<void> {
    this.#staying = detached(() => this.#stay());
    return this.#joined.promise;
  }

  /** Drains until the deadline, then leaves. A second call may bring the deadline forward. */
  async leave(deadline: AbortSignal): Promise<void> {
    this.#leaving.abort(new RedomqError('CLOSED', 'The consumer was closed before it had joined its group.'));
    void this.#drain();
    using _ = addAbortListener(deadline, () => this.#outOfTime.abort());
    await this.#staying;
  }

  async #stay(): Promise<void> {
    const leaving = this.#leaving.signal;
    for (let failures = 1; !leaving.aborted; failures++) {
      const since = performance.now();
      try {
        await this.#subscribeOnce();
      } catch (thrown) {
        if (leaving.aborted) break;
        const error = toRedomqError(thrown, 'BROKER_UNAVAILABLE', `The ${this.#dispatcher.source} cannot subscribe`);
        // The topic may be gone, and have to be made again.
        this.#topic.forget();
        if (!this.#hasJoined && !error.retryable) {
          this.#joined.reject(error);
          break;
        }
        // The supervisor has told of a lost connection already.
        const report = error.code === 'CONNECTION_LOST' ? 'degraded' : 'failing';
        this.#reporter[report](this, this.#dispatcher.source, error);
        if (performance.now() - since > 5000) failures = 1;
        await pause(recoveryDelay(failures), leaving);
      }
    }
    this.#reporter.recovered(this);
    this.#joined.reject(leaving.reason);
  }

  /** Returns after a planned end, and throws after any other. */
  async #subscribeOnce(): Promise<void> {
    const open = await this.#topic.open(this.#leaving.signal);
    const { handle, link } = open;
    const broken = sharedController();
    const breakOff = (error: RedomqError) => {
      broken.abort(error);
      this.#giveUpLeases();
    };
    const grown = Promise.withResolvers<void>();
    const noticeGrowth = (latest: OpenTopic) => latest.handle.partitions !== handle.partitions && grown.resolve();
    const signal = AbortSignal.any([broken.signal, this.#leaving.signal]);

    await using cleanUp = new AsyncDisposableStack();
    cleanUp.use(addAbortListener(link.signal, () => breakOff(interrupted(link))));
    this.#topic.onRefresh.add(noticeGrowth);
    cleanUp.defer(() => void this.#topic.onRefresh.delete(noticeGrowth));

    let isWinding = false;
    const sink: Sink = {
      assigned: (lease) => {
        const tenure = this.#dispatcher.assign(lease, link.connection.capabilities);
        if (isWinding || signal.aborted) tenure.lost();
        return tenure;
      },
      failed: (error) => !broken.signal.aborted && breakOff(error),
      report: (error) => this.#reporter.error(error),
    };
    try {
      await handle.ensureGroup(this.#group, signal);
      // Should the group ever have to be made again, it must not skip what was sent meanwhile.
      this.#group = groupSpec(this.#group.name, 'earliest');
      cleanUp.adopt(await handle.subscribe(this.#group.name, sink, signal), dispose);
      this.#hasJoined = true;
      this.#reporter.recovered(this);
      this.#joined.resolve();

      await settledOrAborted(grown.promise, signal);
      isWinding = true;
      await settledOrAborted(this.#drain(), this.#outOfTime.signal);
      broken.signal.throwIfAborted();
    } catch (error) {
      throw broken.signal.aborted ? broken.signal.reason : error;
    } finally {
      breakOff(new RedomqError('CLOSED', 'The subscription has ended.'));
    }
  }

  #drain(): Promise<unknown> {
    return Promise.all([...this.#dispatcher.tenures].map((tenure) => tenure.drain()));
  }

  #giveUpLeases(): void {
    for (const tenure of this.#dispatcher.tenures) tenure.lost();
  }
}

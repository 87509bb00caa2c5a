import { addAbortListener } from 'node:events';
import { detached } from '../ambient.ts';
import {
  type Capabilities,
  type GroupSpec,
  type Lease,
  type PartitionSink,
  RedomqError,
  type Sink,
  toRedomqError,
} from '../ports/index.ts';
import type { Reporter } from '../reporter.ts';
import { dispose } from '../supervise/supervisor.ts';
import { groupSpec, interrupted, type OpenTopic, type TopicAccess } from '../supervise/topic-access.ts';
import { ignore, pause, recoveryDelay, settledOrAborted, sharedController } from '../util/time.ts';

export interface HeldPartition extends PartitionSink {
  /** Aborts when the lease has ended. */
  readonly signal: AbortSignal;
}

/** What does the work of a member. */
export interface Worker {
  /** Names it in `health()`. */
  readonly source: string;
  /** Throws if it cannot work on such a connection. */
  check?(capabilities: Capabilities): void;
  isPaused?(): boolean;
  assign(lease: Lease, capabilities: Capabilities): HeldPartition;
}

/** Keeps a consumer in its group, through failed subscriptions, new connections and new partitions. */
export class Membership {
  readonly partitions = new Set<HeldPartition>();
  readonly #topic: TopicAccess;
  readonly #worker: Worker;
  readonly #reporter: Reporter;
  readonly #leaving = sharedController();
  readonly #outOfTime = sharedController();
  readonly #joined = Promise.withResolvers<void>();
  #group: GroupSpec;
  #hasJoined = false;
  #staying: Promise<void> | undefined;

  constructor(topic: TopicAccess, group: GroupSpec, reporter: Reporter, worker: Worker) {
    this.#topic = topic;
    this.#group = group;
    this.#worker = worker;
    this.#reporter = reporter;
  }

  /** Waits through an outage; rejects if the broker refuses for good. */
  join(): Promise<void> {
    this.#staying = detached(() => this.#stay());
    return this.#joined.promise;
  }

  /** Keeps trying whatever the broker says, and tells of it in `health()`. */
  joinInBackground(): void {
    this.#hasJoined = true;
    this.join().catch(ignore);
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
        const error = toRedomqError(thrown, 'BROKER_UNAVAILABLE', `The ${this.#worker.source} cannot subscribe`);
        // The topic may be gone, and have to be made again.
        this.#topic.forget();
        if (!this.#hasJoined && !error.retryable) {
          this.#joined.reject(error);
          break;
        }
        // The supervisor has told of a lost connection already.
        const report = error.code === 'CONNECTION_LOST' ? 'degraded' : 'failing';
        this.#reporter[report](this, this.#worker.source, error);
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
    this.#worker.check?.(link.connection.capabilities);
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
        const held = this.#worker.assign(lease, link.connection.capabilities);
        this.partitions.add(held);
        addAbortListener(held.signal, () => this.partitions.delete(held));
        if (isWinding || signal.aborted) held.lost();
        return held;
      },
      failed: (error) => !broken.signal.aborted && breakOff(error),
      report: (error) => this.#reporter.error(error),
      declinesWork: () => isWinding || signal.aborted || this.#worker.isPaused?.() === true,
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
    return Promise.all([...this.partitions].map((held) => held.drain()));
  }

  #giveUpLeases(): void {
    for (const held of this.partitions) held.lost();
  }
}

import { setMaxListeners } from 'node:events';
import { abortable, RedomqError, type Sink, toRedomqError } from '../../../core/ports/index.ts';
import type { Cluster } from '../cluster.ts';
import { pause } from '../errors.ts';
import { committedOffsets } from '../offsets.ts';
import { Commits } from './commits.ts';
import { Fetcher } from './fetcher.ts';
import { type Owner, PartitionLease } from './lease.ts';
import { Session } from './session.ts';

const LOOK_FOR_GROWTH = 2000;

/** One member of a group: turns the partitions that its session is given into leases. */
export class Member {
  readonly #cluster: Cluster;
  readonly #topic: string;
  readonly #sink: Sink;
  readonly #stop = new AbortController();
  readonly #leases = new Map<number, PartitionLease>();
  readonly #session: Session;
  readonly #fetcher: Fetcher;
  readonly #owner: Owner;
  #round: Promise<void> | undefined;
  #anotherRound = false;
  #joined = false;
  #leaving: Promise<void> | undefined;

  constructor(cluster: Cluster, topic: string, groupId: string, sink: Sink) {
    this.#cluster = cluster;
    this.#topic = topic;
    this.#sink = sink;
    const { signal } = this.#stop;
    setMaxListeners(0, signal);
    const failed = (error: unknown) => this.#fail(error);
    this.#session = new Session(cluster, topic, groupId, signal, { failed, rebalancing: () => this.#rebalance() });
    this.#fetcher = new Fetcher(cluster, topic, this.#leases, signal, {
      failed,
      report: (error) => sink.report(error),
      rewind: (lease, offset) => {
        lease.lose();
        this.#lease(lease.partition, offset).passTo(offset);
      },
    });
    const commits = new Commits(this.#session, topic, signal, { failed, round: () => this.#round });
    this.#owner = {
      decompress: cluster.client.decompress,
      valid: () => this.#session.valid,
      commit: (lease, offset) => commits.commit(lease, offset),
      hungry: () => this.#fetcher.wake(),
      unreadable: (lease, reason) => this.#fetcher.unreadable(lease, reason),
    };
  }

  async join(signal: AbortSignal): Promise<void> {
    await abortable(this.#session.open(), signal);
    this.#rebalance();
    await abortable(this.#round ?? Promise.resolve(), signal);
    this.#stop.signal.throwIfAborted();
    this.#joined = true;
    this.#watchGrowth().catch((error: unknown) => this.#fail(error));
  }

  leave(): Promise<void> {
    this.#halt(new RedomqError('LEASE_LOST', 'The member has left its group.'));
    for (const lease of this.#leases.values()) lease.end();
    return (this.#leaving ??= this.#session.leave());
  }

  #rebalance(): void {
    if (this.#stop.signal.aborted) return;
    this.#anotherRound = this.#round !== undefined;
    this.#round ??= this.#takePart()
      .catch((error: unknown) => this.#fail(error))
      .finally(() => {
        this.#round = undefined;
        if (this.#anotherRound) this.#rebalance();
      });
  }

  async #takePart(): Promise<void> {
    const { active = [], draining = [] } = Object.groupBy(this.#leases.values(), ({ state }) => state);
    const given = await this.#session.negotiate([...active, ...draining].map(({ partition }) => partition));
    for (const lease of this.#leases.values()) {
      if (lease.state === 'active' && !given.includes(lease.partition)) void this.#handOver(lease);
    }
    const gained = given.filter((partition) => !this.#leases.has(partition));
    if (gained.length === 0) return;

    const { signal } = this.#stop;
    const { link, committer } = this.#session;
    const [offsets] = await Promise.all([
      committedOffsets(link, committer.groupId, this.#topic, gained, signal),
      this.#cluster.route(this.#topic, signal),
    ]);
    // A partition that was added after the group was made has no offset, and is read from its first message.
    for (const partition of gained) this.#lease(partition, offsets.get(partition) ?? 0);
    this.#fetcher.interrupt();
    this.#fetcher.wake();
  }

  #lease(partition: number, position: number): PartitionLease {
    this.#stop.signal.throwIfAborted();
    const lease = new PartitionLease(partition, position, this.#owner);
    this.#leases.set(partition, lease);
    lease.start(this.#sink);
    return lease;
  }

  async #handOver(lease: PartitionLease): Promise<void> {
    await lease.drain();
    this.#leases.delete(lease.partition);
    this.#rebalance();
  }

  /** Kafka begins no round when a topic grows: that is up to whoever led the last one. */
  async #watchGrowth(): Promise<never> {
    for (const { signal } = this.#stop; ;) {
      await pause(LOOK_FOR_GROWTH, signal);
      const { shared } = this.#session;
      if (shared === undefined) continue;
      const route = await this.#cluster.route(this.#topic, signal).catch((error: RedomqError) => {
        if (!error.retryable) throw error;
      });
      if (route && route.leaders.length > shared) this.#rebalance();
    }
  }

  #fail(thrown: unknown): void {
    if (this.#stop.signal.aborted) return;
    const error = toRedomqError(thrown, 'CONNECTION_LOST', `Reading Kafka topic "${this.#topic}" failed`);
    this.#halt(error);
    for (const lease of this.#leases.values()) lease.lose();
    if (this.#joined) this.#sink.failed(error);
  }

  #halt(reason: RedomqError): void {
    this.#stop.abort(reason);
    this.#fetcher.interrupt();
  }
}

import { messageOf, RedomqError } from '../../../core/ports/index.ts';
import type { Cluster } from '../cluster.ts';
import { check, is, pause, refusal } from '../errors.ts';
import type { Link } from '../link.ts';
import { listOffsets } from '../offsets.ts';
import { asReader, type Fetched } from '../protocol.ts';
import type { Address } from '../settings.ts';
import type { PartitionLease } from './lease.ts';

/** Larger fetches live long enough to escape the young generation, and then cost some 60 MB of memory. */
const FETCH_BYTES = 2 ** 20;
/** About the most that a member holds undecoded, shared among its partitions. */
const BUFFER_BYTES = 2 * 2 ** 20;
const PARTITION_BYTES = { least: 64 * 1024, most: FETCH_BYTES };
const LONG_POLL = 2000;
const SHORT_POLL = { least: 2, most: 200 };
const REST = 250;
/** A leader that moves is no news. One that stays away is. */
const REPORT_AFTER = 5000;

export interface FetcherEvents {
  report(error: RedomqError): void;
  failed(error: unknown): void;
  /** The lease's position lies beyond the end of the log. */
  rewind(lease: PartitionLease, offset: number): void;
}

const clamp = (value: number, { least, most }: typeof SHORT_POLL) => Math.floor(Math.min(most, Math.max(least, value)));

/** Feeds a member's leases, with one fetch at a time from each leader. A partition in trouble holds up no other. */
export class Fetcher {
  readonly #cluster: Cluster;
  readonly #topic: string;
  readonly #leases: ReadonlyMap<number, PartitionLease>;
  readonly #signal: AbortSignal;
  readonly #events: FetcherEvents;
  readonly #links = new Map<string, Link>();
  readonly #polling = new Set<string>();
  readonly #resting = new Set<PartitionLease>();
  readonly #troubles = new WeakMap<PartitionLease, { since: number; position: number; reported: boolean }>();

  constructor(
    cluster: Cluster,
    topic: string,
    leases: ReadonlyMap<number, PartitionLease>,
    signal: AbortSignal,
    events: FetcherEvents,
  ) {
    this.#cluster = cluster;
    this.#topic = topic;
    this.#leases = leases;
    this.#signal = signal;
    this.#events = events;
  }

  /** Sees to it that every hungry lease is in the next fetch from its leader. */
  wake(): void {
    const leaderless: PartitionLease[] = [];
    for (const lease of this.#leases.values()) {
      if (!this.#wants(lease)) continue;
      const leader = this.#leaderOf(lease);
      if (!leader) leaderless.push(lease);
      else if (!this.#polling.has(leader.label)) this.#background(this.#poll(leader));
    }
    if (leaderless.length > 0) this.#rest(leaderless, refusal('LEADER_NOT_AVAILABLE', this.#action));
  }

  /** Cuts short the polls under way, which only closing their sockets can do. */
  interrupt(): void {
    for (const link of this.#links.values()) link[Symbol.dispose]();
  }

  /** Skipping the batch would lose messages, so the partition waits for a copy that can be read. */
  unreadable(lease: PartitionLease, cause: unknown): void {
    const what = `offset ${lease.position} of partition ${lease.partition} of Kafka topic "${this.#topic}"`;
    const advice = "The partition waits. Repair it, or move the group's offset with Kafka's tools";
    this.#rest(
      [lease],
      new RedomqError('LOG_DAMAGED', `Cannot read ${what}: ${messageOf(cause)}. ${advice}.`, { cause }),
    );
  }

  get #action(): string {
    return `serve messages of topic "${this.#topic}"`;
  }

  #wants(lease: PartitionLease): boolean {
    return lease.hungry && !this.#resting.has(lease);
  }

  #leaderOf({ partition }: PartitionLease): Address | undefined {
    return this.#cluster.knownRoute(this.#topic)?.leaders[partition];
  }

  async #poll(leader: Address): Promise<void> {
    this.#polling.add(leader.label);
    // The leases that one event wakes or brings go in one fetch.
    await Promise.resolve();
    for (;;) {
      const led = [...this.#leases.values()].filter((lease) => this.#leaderOf(lease)?.label === leader.label);
      const { asking = [], absent = [] } = Object.groupBy(led, (lease) => (this.#wants(lease) ? 'asking' : 'absent'));
      if (asking.length === 0) break;
      if (this.#links.get(leader.label)?.ended !== false) this.#links.set(leader.label, this.#cluster.dial(leader));
      const link = this.#links.get(leader.label)!;
      let answers: Fetched[] = [];
      try {
        answers = await this.#fetch(link, asking, absent);
      } catch (error) {
        this.#signal.throwIfAborted();
        if (!link.disposed) this.#rest(asking, error as RedomqError);
      }
      const asked = new Map(asking.map((lease) => [lease.partition, lease]));
      for (const answer of answers) this.#serve(asked.get(answer.partition)!, answer);
    }
    this.#polling.delete(leader.label);
    // A lease whose leader changed during the last fetch is in no other yet.
    this.wake();
  }

  async #fetch(link: Link, asking: PartitionLease[], absent: PartitionLease[]): Promise<Fetched[]> {
    const share = clamp(BUFFER_BYTES / this.#leases.size, PARTITION_BYTES);
    // Only the first partition with data is given a batch beyond the limits, so the longest unfed goes first.
    const partitions = asking
      .toSorted((a, b) => a.fedAt - b.fedAt)
      .map(({ partition, position, needs }) => ({
        partition,
        fetchOffset: position,
        maxBytes: Math.max(share, needs),
      }));
    // An absent lease that gets hungry must wait this poll out. The longer it has been full, the less that matters.
    const fullFor = performance.now() - Math.max(...absent.map(({ fedAt }) => fedAt));
    const maxWaitTime = absent.length === 0 ? LONG_POLL : clamp(fullFor / 4, SHORT_POLL);
    const limits = { maxWaitTime, minBytes: 1, maxBytes: FETCH_BYTES };
    const answer = await link.call(
      'Fetch',
      { ...asReader, ...limits, topics: [{ topic: this.#topic, partitions }] },
      this.#signal,
    );
    check(answer, this.#action);
    return answer.partitions;
  }

  #serve(lease: PartitionLease, answer: Fetched): void {
    if (!lease.hungry) return;
    if (answer.errorCode === 0) {
      if (answer.bytes.length === 0) this.#troubles.delete(lease);
      return lease.receive(answer);
    }
    if (is(answer.errorCode, 'OFFSET_OUT_OF_RANGE')) return this.#aside([lease], () => this.#resumeAtOldest(lease));
    const error = refusal(answer.errorCode, this.#action);
    // The topic may have been deleted and made again, and then no position holds.
    if (is(answer.errorCode, 'UNKNOWN_TOPIC_OR_PARTITION')) {
      return this.#aside([lease], () =>
        this.#cluster.route(this.#topic, this.#signal).then(() => this.#events.failed(error)),
      );
    }
    if (!error.retryable) throw error;
    this.#rest([lease], error);
  }

  async #resumeAtOldest(lease: PartitionLease): Promise<void> {
    const { partition, position } = lease;
    const route = await this.#cluster.route(this.#topic, this.#signal);
    const oldest = (await listOffsets(this.#cluster, route, 'earliest', this.#signal, [partition])).get(partition)!;
    if (!lease.hungry || oldest === position) return;
    const where = `partition ${partition} of Kafka topic "${this.#topic}"`;
    const problem =
      oldest > position
        ? `Offsets ${position} to ${oldest - 1} of ${where} were removed before this group read them. Raise the retention`
        : `Offset ${position} is beyond the end of ${where}, which was cut short or made anew. Check the broker's log`;
    this.#events.report(new RedomqError('RETENTION_GAP', `${problem}. The group resumes at the oldest message.`));
    if (oldest > position) lease.passTo(oldest);
    else this.#events.rewind(lease, oldest);
  }

  #rest(leases: PartitionLease[], error: RedomqError): void {
    const now = performance.now();
    let news = false;
    for (const lease of leases) {
      const { position } = lease;
      if (this.#troubles.get(lease)?.position !== position)
        this.#troubles.set(lease, { since: now, position, reported: false });
      const trouble = this.#troubles.get(lease)!;
      if (!trouble.reported && (!error.retryable || now > trouble.since + REPORT_AFTER)) news = trouble.reported = true;
    }
    if (news) this.#events.report(error);
    this.#aside(leases, async () => {
      await pause(error.retryable ? REST : REPORT_AFTER, this.#signal);
      await this.#cluster.route(this.#topic, this.#signal);
    });
  }

  /** Keeps these leases out of fetches until the work is done. */
  #aside(leases: PartitionLease[], work: () => Promise<void>): void {
    for (const lease of leases) this.#resting.add(lease);
    const done = work().catch(async (error: RedomqError) => {
      if (!error.retryable) throw error;
      await pause(REST, this.#signal);
    });
    this.#background(
      done.then(() => {
        for (const lease of leases) this.#resting.delete(lease);
        this.wake();
      }),
    );
  }

  #background(work: Promise<void>): void {
    work.catch((error: unknown) => this.#events.failed(error));
  }
}

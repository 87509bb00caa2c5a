import { RedomqError } from '../../../core/ports/index.ts';
import type { Cluster } from '../cluster.ts';
import { check, is, onceSettled, pause } from '../errors.ts';
import { ANSWER_TIMEOUT, type Link } from '../link.ts';
import type { Committer } from '../offsets.ts';
import type { Response } from '../protocol.ts';
import type { Address } from '../settings.ts';
import { assign, PROTOCOL } from './assignor.ts';

/** A member learns of a rebalance only from a heartbeat, so this is how long a newcomer waits. */
const HEARTBEAT = 250;
/** A handover takes a second round, which mostly follows at once. */
const HEARTBEAT_AFTER_ROUND = 25;
const AFTER_ROUND = 500;
const LEAVE_TIMEOUT = 700;

export interface SessionEvents {
  /** The group has begun a round. */
  rebalancing(): void;
  failed(error: unknown): void;
}

/** One member's standing with the group's coordinator, by Kafka's classic group protocol. */
export class Session {
  readonly #cluster: Cluster;
  readonly #topic: string;
  readonly #groupId: string;
  readonly #signal: AbortSignal;
  readonly #events: SessionEvents;
  #coordinator!: Address;
  #heartbeats!: Link;
  #offsets: Link | undefined;
  #memberId = '';
  #generation = -1;
  #negotiating = false;
  #lastRound = 0;
  #validUntil = Infinity;
  #expiry: NodeJS.Timeout | undefined;
  /** How many partitions it shared out, if it led the last round. */
  shared: number | undefined;

  constructor(cluster: Cluster, topic: string, groupId: string, signal: AbortSignal, events: SessionEvents) {
    this.#cluster = cluster;
    this.#topic = topic;
    this.#groupId = groupId;
    this.#signal = signal;
    this.#events = events;
    signal.addEventListener('abort', () => clearTimeout(this.#expiry));
  }

  get committer(): Committer {
    return { groupId: this.#groupId, memberId: this.#memberId, groupGenerationId: this.#generation };
  }

  /** For offsets. A commit waits for the coordinator's followers, and heartbeats must not wait behind it. */
  get link(): Link {
    this.#signal.throwIfAborted();
    if (this.#offsets?.ended !== false) this.#offsets = this.#cluster.dial(this.#coordinator);
    return this.#offsets;
  }

  /** False once the coordinator may have given this member's partitions away. */
  get valid(): boolean {
    return performance.now() < this.#validUntil;
  }

  async open(): Promise<void> {
    this.#coordinator = await onceSettled(this.#signal, () => this.#cluster.coordinator(this.#groupId, this.#signal));
    this.#signal.throwIfAborted();
    this.#heartbeats = this.#cluster.dial(this.#coordinator);
  }

  /** Takes part in a round, and resolves to the partitions that this member may hold. */
  async negotiate(holds: readonly number[]): Promise<number[]> {
    // The coordinator answers a join only when all have joined. Heartbeats and commits go on meanwhile.
    using link = this.#cluster.dial(this.#coordinator);
    this.#negotiating = true;
    for (;;) {
      const joined = await this.#join(link, holds);
      if (is(joined.errorCode, 'MEMBER_ID_REQUIRED')) this.#memberId = joined.memberId;
      if (is(joined.errorCode, 'MEMBER_ID_REQUIRED', 'REBALANCE_IN_PROGRESS')) continue;
      check(joined, `admit a member to group "${this.#groupId}"`);
      const first = this.#generation < 0;
      this.#memberId = joined.memberId;
      this.#generation = joined.generationId;
      this.#lastRound = performance.now();
      if (first) this.#keepAlive().catch((error: unknown) => this.#events.failed(error));

      const synced = await this.#sync(link, joined);
      if (is(synced.errorCode, 'REBALANCE_IN_PROGRESS')) continue;
      check(synced, `share out the partitions of group "${this.#groupId}"`);
      this.#negotiating = false;
      return this.#cluster.client.assignment.decode(this.#topic, synced.memberAssignment);
    }
  }

  /** Never rejects: if the coordinator does not hear of it, the session times out. */
  async leave(): Promise<void> {
    using own = this.#heartbeats;
    this.#offsets?.[Symbol.dispose]();
    if (this.#memberId === '') return;
    const signal = AbortSignal.timeout(LEAVE_TIMEOUT);
    const tell = (link: Link) => link.call('LeaveGroup', this.committer, signal);
    const told = await tell(own).catch(() => undefined);
    if (told && !is(told.errorCode, 'NOT_COORDINATOR')) return;
    await this.#cluster
      .coordinator(this.#groupId, signal)
      .then((coordinator) => tell(this.#cluster.link(coordinator)))
      .catch(() => {});
  }

  /** A round waits for a dead member until its session ends. */
  get #roundTimeout(): number {
    return this.#cluster.settings.sessionTimeout + ANSWER_TIMEOUT;
  }

  #join(link: Link, holds: readonly number[]): Promise<Response<'JoinGroup'>> {
    // The coordinator begins a round only for a claim that differs from the last, which the generation ensures.
    const claim = Buffer.from(JSON.stringify({ generation: this.#generation, holds }));
    const request = {
      ...this.committer,
      sessionTimeout: this.#cluster.settings.sessionTimeout,
      // Longer than this member waits, so that it gives up its partitions before the coordinator takes them.
      rebalanceTimeout: 2 * this.#roundTimeout,
      protocolType: 'consumer',
      groupProtocols: [{ name: PROTOCOL, metadata: this.#cluster.client.subscription.encode(this.#topic, claim) }],
    };
    return link.call('JoinGroup', request, this.#signal, this.#roundTimeout);
  }

  async #sync(link: Link, { leaderId, members, generationId }: Response<'JoinGroup'>): Promise<Response<'SyncGroup'>> {
    const { subscription, assignment } = this.#cluster.client;
    const leads = leaderId === this.#memberId;
    this.shared = leads ? (await this.#cluster.route(this.#topic, this.#signal)).leaders.length : undefined;
    const claims = members.map(({ memberId, memberMetadata }) => {
      const { holds } = JSON.parse(subscription.decode(this.#topic, memberMetadata).toString()) as { holds: number[] };
      return { memberId, holds };
    });
    const groupAssignment = [...assign(this.shared ?? 0, claims)].map(([memberId, partitions]) => ({
      memberId,
      memberAssignment: assignment.encode(this.#topic, partitions),
    }));
    const sentAt = performance.now();
    const request = { ...this.committer, generationId, groupAssignment };
    const answer = await link.call('SyncGroup', request, this.#signal, this.#roundTimeout);
    if (answer.errorCode === 0) this.#renew(sentAt);
    return answer;
  }

  async #keepAlive(): Promise<never> {
    for (;;) {
      const settling = performance.now() < this.#lastRound + AFTER_ROUND;
      await pause(settling ? HEARTBEAT_AFTER_ROUND : HEARTBEAT, this.#signal);
      const { committer } = this;
      const sentAt = performance.now();
      const answer = await this.#heartbeats.call('Heartbeat', committer, this.#signal);
      const overtaken = this.#negotiating || committer.groupGenerationId !== this.#generation;
      if (overtaken && is(answer.errorCode, 'ILLEGAL_GENERATION')) continue;
      const rebalancing = is(answer.errorCode, 'REBALANCE_IN_PROGRESS');
      if (!rebalancing) check(answer, `keep a member in group "${this.#groupId}"`);
      this.#renew(sentAt);
      if (rebalancing && !overtaken) {
        this.#lastRound = performance.now();
        this.#events.rebalancing();
      }
    }
  }

  /** The coordinator's clock started after `sentAt`. Ending a little early lets listeners stop before successors start. */
  #renew(sentAt: number): void {
    const { sessionTimeout } = this.#cluster.settings;
    const until = sentAt + 0.9 * sessionTimeout;
    if (this.#signal.aborted || !this.valid || (this.#expiry && until < this.#validUntil)) return;
    this.#validUntil = until;
    clearTimeout(this.#expiry);
    const expire = () => {
      const problem = `Kafka has not confirmed this member of group "${this.#groupId}" for nearly ${sessionTimeout} ms`;
      const advice = "It joins again. If a listener blocks the event loop that long, raise the URL's sessionTimeout";
      this.#events.failed(new RedomqError('LEASE_LOST', `${problem}. ${advice}.`));
    };
    this.#expiry = setTimeout(expire, Math.max(0, until - performance.now()));
  }
}

import { detached } from '../ambient.ts';
import { levelled } from '../delay/levelled-handle.ts';
import { isDelayTopic, keeperGroup } from '../own-topics.ts';
import { abortable, type GroupSpec, RedomqError, type TopicHandle, type TopicSpec } from '../ports/index.ts';
import { CallOrder } from '../produce/call-order.ts';
import type { Link, Supervisor } from './supervisor.ts';

export interface OpenTopic {
  readonly handle: TopicHandle;
  readonly link: Link;
  readonly lanes: number;
}

export function groupSpec(name: string, from: GroupSpec['from']): GroupSpec {
  return { name, from, aside: name === keeperGroup };
}

/** A client's one way to a topic, through every connection that the client comes to have. */
export class TopicAccess {
  spec: TopicSpec;
  readonly callOrder = new CallOrder();
  /** Called after each look at the broker's partition count. */
  readonly onRefresh = new Set<(open: OpenTopic) => void>();
  /** The broker's count, as last seen. */
  partitions: number | undefined;
  readonly #supervisor: Supervisor;
  readonly #groups = new Set<string>();
  #open: OpenTopic | undefined;
  #opening: { link: Link; result: Promise<OpenTopic> } | undefined;

  constructor(spec: TopicSpec, supervisor: Supervisor) {
    this.spec = spec;
    this.#supervisor = supervisor;
  }

  /** The groups of all its declarations. */
  get groups(): string[] {
    return [...this.#groups];
  }

  /** The topic, if it is open on a live connection. */
  get current(): OpenTopic | undefined {
    return this.#open?.link.signal.aborted ? undefined : this.#open;
  }

  get outage(): RedomqError | undefined {
    return this.#supervisor.outage;
  }

  /** Takes in the groups of another declaration of the same name. */
  include(groups: readonly string[]): void {
    for (const group of groups) {
      if (this.#groups.has(group)) continue;
      this.#groups.add(group);
      this.forget();
    }
  }

  redeclare(spec: TopicSpec): void {
    this.spec = spec;
    this.forget();
  }

  /** Makes the next use ask the broker again. */
  forget(): void {
    this.#open = this.#opening = undefined;
  }

  /** Waits through an outage, then opens the topic and its declared groups. Concurrent callers share the work. */
  async open(signal: AbortSignal): Promise<OpenTopic> {
    const link = await this.#supervisor.whenLinked(signal);
    if (this.#opening?.link !== link) this.#opening = { link, result: detached(() => this.#openOn(link)) };
    const opening = this.#opening;
    try {
      const open = await abortable(opening.result, signal);
      return this.#opening === opening ? (this.current ?? this.#use(open)) : await this.open(signal);
    } catch (error) {
      if (this.#opening === opening && !signal.aborted) this.forget();
      throw link.signal.aborted && !signal.aborted ? interrupted(link) : error;
    }
  }

  /** Notices new partitions. A failure is left for the next real use to meet. */
  async refresh(): Promise<void> {
    const known = this.current;
    if (!known) return;
    const { link } = known;
    const handle = await this.#openHandle({ ...this.spec, autoCreate: false }, link).catch(() => null);
    if (!handle || this.current !== known) return;
    const open = handle.partitions === known.handle.partitions ? known : this.#use({ ...known, handle });
    for (const notify of this.onRefresh) notify(open);
  }

  async #openOn(link: Link): Promise<OpenTopic> {
    const groups = this.groups;
    const handle = await this.#openHandle(this.spec, link);
    // In turn, so that the first one declared is the topic's first group.
    for (const group of groups) await handle.ensureGroup(groupSpec(group, 'earliest'), link.signal);
    return { handle, link, lanes: link.connection.capabilities.appendLanes };
  }

  async #openHandle(spec: TopicSpec, { connection, signal }: Link): Promise<TopicHandle> {
    const handle = await connection.openTopic(spec, signal);
    return isDelayTopic(spec.name) ? levelled(handle) : handle;
  }

  #use(open: OpenTopic): OpenTopic {
    this.partitions = open.handle.partitions;
    return (this.#open = open);
  }
}

/** However a call failed when its connection went, it may work on the next one. */
export function interrupted(link: Pick<Link, 'signal'>): RedomqError {
  const cause = link.signal.reason as RedomqError;
  return new RedomqError('CONNECTION_LOST', cause.message, { cause });
}

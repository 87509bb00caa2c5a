import {
  hashPartition,
  type Admin,
  type Capabilities,
  type Connection,
  type RedomqError,
  type Sink,
  type TopicHandle,
  type TopicSpec,
} from '../../core/ports/index.ts';
import { RabbitAdmin } from './admin.ts';
import { Link } from './amqplib.ts';
import { Catalog } from './catalog.ts';
import { Control } from './control.ts';
import { Directory } from './directory.ts';
import { portCall, topicNotFound } from './errors.ts';
import { Groups } from './groups.ts';
import { WINDOW } from './inlet.ts';
import { Locks } from './locks.ts';
import { Member, type Lines } from './member.ts';
import { TopicNames } from './names.ts';
import { APPEND_LANES, Publisher } from './publisher.ts';
import { QueueSets } from './queue-sets.ts';
import type { Settings } from './settings.ts';
import { Topics } from './topics.ts';

const capabilities: Capabilities = {
  history: false,
  shared: true,
  window: WINDOW,
  readsAhead: true,
  lagOmitsDelivered: true,
  appendLanes: APPEND_LANES,
};

/** Two links, since in an alarm the broker stops reading from one that publishes. All else goes over the other. */
export class RabbitConnection implements Connection {
  readonly capabilities = capabilities;
  readonly admin: Admin;
  readonly failed: Promise<RedomqError>;
  readonly #settings: Settings;
  readonly #links: readonly Link[];
  readonly #lines: Lines;
  readonly #directory: Directory;
  readonly #topics: Topics;
  readonly #groups: Groups;
  readonly #publisher: Publisher;

  /** Connects to the first host that answers. */
  static async open(settings: Settings, signal: AbortSignal): Promise<RabbitConnection> {
    let failure: unknown;
    for (const host of settings.hosts) {
      try {
        await using untilOpen = new AsyncDisposableStack();
        const consuming = untilOpen.use(await Link.open(settings, host, signal));
        const publishing = await Link.open(settings, host, signal);
        untilOpen.move();
        return new RabbitConnection(settings, consuming, publishing);
      } catch (thrown) {
        if (signal.aborted || !(thrown as RedomqError).retryable) throw thrown;
        failure = thrown;
      }
    }
    throw failure;
  }

  private constructor(settings: Settings, consuming: Link, publishing: Link) {
    consuming.failWithoutContact();
    const control = new Control(consuming);
    const locks = new Locks(control);
    const catalog = new Catalog(control, consuming, publishing);
    this.#directory = new Directory(control, publishing);
    const tools = { control, locks, catalog, directory: this.#directory, sets: new QueueSets(control) };
    this.#settings = settings;
    this.#links = [consuming, publishing];
    this.#lines = { link: consuming, control, locks };
    this.#topics = new Topics(tools, settings.nodes);
    this.#groups = new Groups(tools, this.#topics);
    this.#publisher = new Publisher(publishing, this.#topics);
    this.admin = new RabbitAdmin(tools, this.#topics, this.#groups);
    this.failed = Promise.race([consuming.failed, publishing.failed]);
  }

  openTopic(spec: TopicSpec, signal: AbortSignal): Promise<TopicHandle> {
    return portCall(`Cannot open topic "${spec.name}"`, signal, async () => {
      const names = new TopicNames(spec.name);
      const { damaged } = this.#publisher;
      let partitions = await this.#topics.find(names, spec.partitions);
      if (spec.autoCreate && (partitions === undefined || damaged.has(spec.name))) {
        const made = await this.#topics.create(names, { ...spec, partitions: partitions ?? spec.partitions });
        if (made.begun) await this.#groups.restore(names);
        partitions = made.partitions;
        damaged.delete(spec.name);
      }
      if (partitions === undefined) throw topicNotFound(spec.name);
      return this.#handle(names, partitions);
    });
  }

  findTopics(names: readonly string[], signal: AbortSignal): Promise<string[]> {
    return portCall('Cannot look for topics', signal, () => this.#directory.existing(names));
  }

  #handle(names: TopicNames, partitions: number): TopicHandle {
    const about = (group: string) => `group "${group}" of topic "${names.topic}"`;
    const cannotSend = `Cannot send to topic "${names.topic}"`;
    return {
      partitions,
      limits: { batchRecords: 1000, batchBytes: 1024 * 1024, recordBytes: this.#settings.maxMessageBytes },
      partitionOf: (key) => hashPartition(key, partitions),
      append: (records, signal) => portCall(cannotSend, signal, () => this.#publisher.append(names, records, signal)),
      ensureGroup: (group, signal) =>
        portCall(`Cannot make ${about(group.name)}`, signal, () => this.#groups.ensure(names, group)),
      subscribe: (group, sink, signal) => this.#subscribe(names, group, partitions, sink, signal),
    };
  }

  async #subscribe(names: TopicNames, group: string, partitions: number, sink: Sink, signal: AbortSignal) {
    const context = `Cannot join group "${group}" of topic "${names.topic}"`;
    const { queues } = await portCall(context, signal, () => this.#groups.require(names, group));
    await using untilJoined = new AsyncDisposableStack();
    const member = untilJoined.use(new Member(this.#lines, queues, sink));
    await portCall(context, signal, () => member.join(partitions));
    untilJoined.move();
    return member;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await Promise.all(this.#links.map((link) => link[Symbol.asyncDispose]()));
  }
}

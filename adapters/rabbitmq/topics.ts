import { RedomqError, type Replication, type TopicSpec } from '../../core/ports/index.ts';
import type { Catalog } from './catalog.ts';
import type { Control } from './control.ts';
import type { Directory } from './directory.ts';
import { topicNotFound } from './errors.ts';
import type { Locks } from './locks.ts';
import type { QueueSet, TopicNames } from './names.ts';
import type { QueueSets, Shape } from './queue-sets.ts';

/** Each partition takes one of a consuming connection's 2,047 channels. */
const MAX_PARTITIONS = 1024;
const DEFAULT_COPIES = 3;
const copiesOf: Record<Replication, number> = { single: 1, 'double-write': 2, raft3: 3 };

/** A count is read by trying each in turn, so the likely ones come first. */
const everyCount = new Set([8, 1, 4, 2, 16, 32, 64, ...Array.from({ length: MAX_PARTITIONS }, (_, n) => n + 1)]);

export interface Tools {
  readonly control: Control;
  readonly sets: QueueSets;
  readonly catalog: Catalog;
  readonly directory: Directory;
  readonly locks: Locks;
}

/** Finds, makes, grows and mends topics. Whatever a process leaves half done, the next one to try completes. */
export class Topics {
  readonly #tools: Tools;
  readonly #nodes: number;
  readonly #lastCount = new Map<string, number>();

  constructor(tools: Tools, nodes: number) {
    this.#tools = tools;
    this.#nodes = nodes;
  }

  /** The number of partitions, if the topic exists. Needs no permission. */
  async find(names: TopicNames, guess = 8): Promise<number | undefined> {
    const { control } = this.#tools;
    const has = (count: number) => control.hasExchange(names.partitions(count));
    const likely = this.#lastCount.get(names.topic) ?? guess;
    if (!(await control.hasExchange(names.exchange))) return undefined;
    if (await has(likely)) return this.#remember(names, likely);
    if (!(await control.hasExchange(names.made))) return undefined;
    // Twice, since growth may move the marker behind the search.
    for (const count of [...everyCount, ...everyCount]) if (await has(count)) return this.#remember(names, count);
    return undefined;
  }

  async require(names: TopicNames): Promise<number> {
    const partitions = await this.find(names);
    if (partitions === undefined) throw topicNotFound(names.topic);
    return partitions;
  }

  /** Makes the topic, or whatever it lacks if it was `begun` before. */
  async create(
    names: TopicNames,
    { partitions, replication }: TopicSpec,
  ): Promise<{ partitions: number; begun: boolean }> {
    const { control, catalog, directory } = this.#tools;
    const copies = this.#copiesFor(names, replication);
    refuseTooMany(partitions);
    const begun = await control.hasExchange(names.successor(0));
    await control.call((channel) => channel.assertExchange(names.exchange, 'fanout'));
    await Promise.all([
      catalog.add({ topic: names.topic }),
      directory.add(names),
      control.agree(names.copies, [copies]),
    ]);
    return { partitions: await this.#advance(names, 0, partitions, begun), begun };
  }

  async grow(names: TopicNames, wanted: number): Promise<void> {
    refuseTooMany(wanted);
    let partitions = await this.require(names);
    while (partitions < wanted) partitions = await this.#advance(names, partitions, wanted, true);
  }

  /** The count that the topic has, or is being given. */
  async finalCount(names: TopicNames, from: number, passed: number[] = []): Promise<number> {
    if (!(await this.#tools.control.hasExchange(names.successor(from)))) return from;
    passed.push(from);
    return this.finalCount(names, await this.#successor(names, from, from + 1), passed);
  }

  async shape(names: TopicNames, partitions: number): Promise<Shape> {
    const copies = await this.#tools.control.agree(names.copies, [DEFAULT_COPIES, ...Object.values(copiesOf)]);
    return { partitions, copies: copies ?? DEFAULT_COPIES };
  }

  /** The name of a queue or exchange without which sends are refused, if one is missing. */
  async missingPart(names: TopicNames): Promise<string | undefined> {
    const { control, sets } = this.#tools;
    const partitions = await this.find(names);
    if (partitions === undefined) return names.exchange;
    const inUse = await this.#laterQueues(names);
    if (!(await control.hasExchange(names.spent))) inUse.push(names.firstQueues);
    return (await Promise.all(inUse.map((set) => sets.missingPart(set, partitions)))).find(Boolean);
  }

  /** Builds the queues that await or serve the first group, unless they were given up. */
  async buildFirstQueues(names: TopicNames, shape: Shape): Promise<void> {
    const { control, sets } = this.#tools;
    if (await control.hasExchange(names.spent)) return;
    await sets.build(names.firstQueues, shape);
    // Given up meanwhile, they would fill for ever.
    if (await control.hasExchange(names.spent)) await sets.drop(names.firstQueues, shape.partitions);
  }

  /** Takes the topic from one count to the next. Of racing processes one decides which that is, and all build it. */
  async #advance(names: TopicNames, from: number, wanted: number, mayHaveGroups: boolean): Promise<number> {
    const { control, sets } = this.#tools;
    const passed = from === 0 ? [] : [from];
    const partitions = await this.finalCount(names, await this.#successor(names, from, wanted), passed);
    const shape = await this.shape(names, partitions);
    const buildGroups = async () => {
      if (mayHaveGroups) await Promise.all((await this.#laterQueues(names)).map((set) => sets.build(set, shape)));
    };
    await Promise.all([this.buildFirstQueues(names, shape), buildGroups()]);
    await control.markWhile(names.partitions(partitions), names.exchange);
    await Promise.all([
      control.deleteExchanges(...passed.map((count) => names.partitions(count))),
      control.markWhile(names.made, names.exchange),
    ]);
    // A group that was begun meanwhile has the old count.
    if (from > 0) await buildGroups();
    if (await control.hasExchange(names.successor(partitions))) return this.#advance(names, partitions, wanted, true);
    return this.#remember(names, partitions);
  }

  async #successor(names: TopicNames, count: number, wanted: number): Promise<number> {
    const agreed = await this.#tools.control.agree(names.successor(count), [wanted, ...everyCount]);
    if (agreed !== undefined) return agreed;
    throw new RedomqError('TOPOLOGY_MISMATCH', `Exchange "${names.successor(count)}" is not redomq's. Delete it.`);
  }

  async #laterQueues(names: TopicNames): Promise<QueueSet[]> {
    const { control, catalog } = this.#tools;
    const sets = Array.from((await catalog.groups(names.topic)).keys(), (group) => names.asLaterGroup(group).queues);
    const present = await Promise.all(sets.map((set) => control.hasExchange(set.exchange)));
    return sets.filter((_, index) => present[index]);
  }

  #copiesFor({ topic }: TopicNames, replication: Replication | undefined): number {
    if (replication === undefined) return DEFAULT_COPIES;
    // Asked for more copies than it has nodes, the broker makes fewer in silence.
    if (copiesOf[replication] <= this.#nodes) return copiesOf[replication];
    throw new RedomqError(
      'UNSUPPORTED',
      `Topic "${topic}" asks for replication "${replication}", which takes ${copiesOf[replication]} nodes, and the URL ` +
        `tells of ${this.#nodes}. List the cluster's hosts, or give its size in the parameter "nodes".`,
    );
  }

  #remember({ topic }: TopicNames, partitions: number): number {
    this.#lastCount.set(topic, partitions);
    return partitions;
  }
}

function refuseTooMany(partitions: number): void {
  if (partitions <= MAX_PARTITIONS) return;
  throw new RedomqError('UNSUPPORTED', `A topic on RabbitMQ has at most ${MAX_PARTITIONS} partitions. Use fewer.`);
}

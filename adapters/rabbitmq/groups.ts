import type { GroupSpec } from '../../core/ports/index.ts';
import { groupNotFound, replyCodes, unless } from './errors.ts';
import type { GroupNames, TopicNames } from './names.ts';
import type { Tools, Topics } from './topics.ts';

/** The claim of a first group that wants none of what was sent before it. */
const NOBODY = 'nobody';

/** Finds, makes and deletes groups. The first takes over the topic's own queues; later ones get theirs. */
export class Groups {
  readonly #tools: Tools;
  readonly #topics: Topics;

  constructor(tools: Tools, topics: Topics) {
    this.#tools = tools;
    this.#topics = topics;
  }

  /** Needs no permission. */
  async find(names: TopicNames, group: string): Promise<GroupNames | undefined> {
    for (const place of [names.asFirstGroup(group), names.asLaterGroup(group)]) {
      if (await this.#tools.control.hasExchange(place.marker)) return place;
    }
    return undefined;
  }

  async require(names: TopicNames, group: string): Promise<GroupNames> {
    const place = await this.find(names, group);
    if (place) return place;
    await this.#topics.require(names);
    throw groupNotFound(names.topic, group);
  }

  /** By name, whether the group stands aside. */
  async list(names: TopicNames): Promise<Map<string, boolean>> {
    const begun = [...(await this.#tools.catalog.groups(names.topic))];
    const places = await Promise.all(begun.map(([group]) => this.find(names, group)));
    return new Map(begun.filter((_, index) => places[index]));
  }

  async ensure(names: TopicNames, spec: GroupSpec): Promise<void> {
    const { control, sets, locks } = this.#tools;
    const [partitions, found] = await Promise.all([this.#topics.require(names), this.find(names, spec.name)]);
    if (found) {
      if (!(await sets.missingPart(found.queues, partitions))) return this.#enterIfUnlisted(names, spec);
      // Bindings cannot be checked, so a repair that is cut short must not look complete.
      await control.deleteExchanges(found.marker);
    }

    await this.#enter(names, spec);
    const claim = await this.#claim(names, spec);
    const isFirst = claim === names.claimant(spec.name) && !(await control.hasExchange(names.spent));
    const { queues, marker } = found ?? (isFirst ? names.asFirstGroup(spec.name) : names.asLaterGroup(spec.name));
    const built = await this.#build(names, { queues, marker }, partitions);
    // A trim that began before the claim must end before anything is promised to this group.
    if (isFirst) await (await locks.take(names.trimming))[Symbol.asyncDispose]();
    // Purging them instead could take what was sent after a racing process had finished.
    if (claim === NOBODY) await this.#giveUpFirstQueues(names, built);
    await control.markWhile(marker, names.exchange);
  }

  /** Groups outlive the deletion of their topic's exchange, but their markers do not. */
  async restore(names: TopicNames): Promise<void> {
    const { control, catalog } = this.#tools;
    const claimed = (await control.hasExchange(names.claim)) && !(await control.hasExchange(names.spent));
    for (const [name, aside] of await catalog.groups(names.topic)) {
      const exists =
        (await control.hasExchange(names.asLaterGroup(name).queues.exchange)) ||
        (claimed && (await control.agree(names.claim, [names.claimant(name)])) !== undefined);
      if (exists) await this.ensure(names, { name, from: 'earliest', aside });
    }
  }

  /** When the last group goes, the topic again keeps what is sent for whichever comes next. */
  async delete(names: TopicNames, group: string): Promise<void> {
    const { control, sets } = this.#tools;
    const { queues, marker } = await this.require(names, group);
    const partitions = await this.#topics.require(names);
    const others = await this.list(names);
    const wasAside = others.get(group);
    others.delete(group);

    if (queues === names.firstQueues) await this.#giveUpFirstQueues(names, partitions);
    else await sets.drop(queues, partitions);
    if (!wasAside && others.values().every((aside) => aside)) {
      await control.deleteExchanges(names.claim, names.spent);
      await this.#topics.buildFirstQueues(names, await this.#topics.shape(names, partitions));
    }
    // Last, so that a deletion that is cut short can be repeated.
    await control.deleteExchanges(marker);
  }

  /** The broker frees all that is acknowledged by itself. What is left is the copy that waits for a first group. */
  async trim(names: TopicNames): Promise<void> {
    const { control, sets, locks } = this.#tools;
    const partitions = await this.#topics.require(names);
    if ((await control.hasExchange(names.claim)) || (await this.list(names)).size === 0) return;
    await using _ = await locks.take(names.trimming);
    if (!(await control.hasExchange(names.claim))) await sets.purge(names.firstQueues, partitions);
  }

  async #enter(names: TopicNames, { name, aside }: GroupSpec): Promise<void> {
    const { control, catalog } = this.#tools;
    if (await catalog.add({ topic: names.topic, group: name, aside }))
      await control.deleteExchanges(names.unlisted(name));
    else await control.markWhile(names.unlisted(name), names.exchange);
  }

  /** A user who may only consume leaves it to another. */
  async #enterIfUnlisted(names: TopicNames, spec: GroupSpec): Promise<void> {
    if (!(await this.#tools.control.hasExchange(names.unlisted(spec.name)))) return;
    await unless(replyCodes.accessRefused, this.#enter(names, spec));
  }

  /** Who has the topic's own queues: this group, nobody, or (`undefined`) some other. */
  async #claim(names: TopicNames, { name, from, aside }: GroupSpec): Promise<string | undefined> {
    if (aside) return undefined;
    const self = names.claimant(name);
    return this.#tools.control.agree(names.claim, from === 'earliest' ? [self, NOBODY] : [NOBODY, self]);
  }

  /** Resolves to the number of partitions, which may have grown meanwhile. */
  async #build(names: TopicNames, place: GroupNames, partitions: number): Promise<number> {
    await this.#tools.sets.build(place.queues, await this.#topics.shape(names, partitions));
    const now = await this.#topics.require(names);
    return now > partitions ? this.#build(names, place, now) : partitions;
  }

  async #giveUpFirstQueues(names: TopicNames, partitions: number): Promise<void> {
    await this.#tools.control.mark(names.spent);
    await this.#tools.sets.drop(names.firstQueues, partitions);
  }
}

import { type GroupSpec, RedomqError } from '../../../core/ports/index.ts';
import { nativeGroup, qualify } from '../names.ts';
import { brokersOf, RETRIES_OUT_OF_REACH, type Route } from '../transport.ts';
import type { Brokers } from './brokers.ts';
import { jsonBody, parseBody } from './frame.ts';
import { forgetName, recallNames, rememberName } from './long-names.ts';
import { withMutex } from './mutex.ts';
import type { NameServers } from './name-servers.ts';
import { awaitDispatch, Offsets } from './offsets.ts';
import { Status } from './protocol.ts';

interface GroupConfig {
  consumeMessageOrderly?: boolean;
  retryMaxTimes?: number;
}

export class Groups {
  readonly #nameServers: NameServers;
  readonly #brokers: Brokers;

  constructor(nameServers: NameServers, brokers: Brokers) {
    this.#nameServers = nameServers;
    this.#brokers = brokers;
  }

  async ensure(route: Route, spec: Pick<GroupSpec, 'name' | 'from'>, signal: AbortSignal): Promise<void> {
    const group = nativeGroup(route.name, spec.name);
    const brokers = brokersOf(route);
    // A group that some brokers have in full is of use while the others are down. Making one takes them all.
    const states = await Promise.allSettled(brokers.map((broker) => this.#isReady(route, group, broker)));
    const answers = states.flatMap((state) => (state.status === 'fulfilled' ? [state.value] : []));
    if (answers.length > 0 && answers.every(Boolean)) return;
    await withMutex(this.#brokers, { broker: brokers[0]!, topic: route.topic, group }, signal, async () => {
      await rememberName(this.#nameServers, group, qualify(route.name, spec.name));
      await Promise.all(brokers.map((broker) => this.#configure(broker, group)));
      await this.fixStart(route, group, spec.from);
    });
  }

  /** Left to itself, the broker starts a group at the last message once the first is no longer in memory. */
  async fixStart(route: Route, group: string, from: GroupSpec['from']): Promise<void> {
    const all = this.#offsets(route, group);
    const positions = await Promise.all(all.map((offsets) => offsets.position()));
    // Queues that a group with a start does not know yet are new, and it gets them from their first message.
    const skip = from === 'latest' && positions.every((position) => position === undefined);
    if (skip) await awaitDispatch(this.#brokers, route);
    const unset = all.filter((_, partition) => positions[partition] === undefined);
    await Promise.all(unset.map(async (offsets) => offsets.moveTo(await (skip ? offsets.end() : offsets.start()))));
  }

  async list(route: Route): Promise<string[]> {
    const reply = await this.#brokers.request(route.queues[0]!.broker, 'groups', {});
    const natives = Object.keys(parseBody<{ subscriptionGroupTable: object }>(reply).subscriptionGroupTable);
    const prefix = qualify(route.name, '');
    const names = await recallNames(this.#nameServers, natives);
    return names.flatMap((name) => (name.startsWith(prefix) ? name.slice(prefix.length) : [])).sort();
  }

  /** It does not ask for the group's settings, since a stock broker would then create it. */
  async require(route: Route, name: string): Promise<void> {
    const [first] = this.#offsets(route, nativeGroup(route.name, name));
    if ((await first!.position()) !== undefined || (await this.list(route)).includes(name)) return;
    throw new RedomqError('GROUP_NOT_FOUND', `Topic "${route.name}" has no group "${name}". Check the name.`);
  }

  async delete(route: Route, name: string): Promise<void> {
    const fields = { groupName: nativeGroup(route.name, name), cleanOffset: true };
    await Promise.all(brokersOf(route).map((broker) => this.#brokers.request(broker, 'deleteGroup', fields)));
    await forgetName(this.#nameServers, fields.groupName, qualify(route.name, name));
  }

  async seek(route: Route, name: string, to: 'start' | 'end' | number): Promise<void> {
    await awaitDispatch(this.#brokers, route);
    const seek = async (offsets: Offsets) =>
      offsets.seek(await (typeof to === 'number' ? offsets.at(to) : offsets[to]()));
    await Promise.all(this.#offsets(route, nativeGroup(route.name, name)).map(seek));
  }

  async lag(route: Route, name: string): Promise<number[]> {
    await awaitDispatch(this.#brokers, route);
    return Promise.all(
      this.#offsets(route, nativeGroup(route.name, name)).map(async (offsets) => {
        const [position = 0, start, end] = await Promise.all([offsets.position(), offsets.start(), offsets.end()]);
        return Math.max(0, end - Math.max(position, start));
      }),
    );
  }

  #offsets({ topic, queues }: Pick<Route, 'topic' | 'queues'>, group: string): Offsets[] {
    return queues.map((queue) => new Offsets(this.#brokers, topic, group, queue));
  }

  async #isReady({ topic, queues }: Route, group: string, broker: string): Promise<boolean> {
    const here = this.#offsets({ topic, queues: queues.filter((queue) => queue.broker === broker) }, group);
    const positions = await Promise.all(here.map((offsets) => offsets.position()));
    return !positions.includes(undefined) && isSafe(await this.#config(broker, group));
  }

  async #config(broker: string, group: string): Promise<GroupConfig> {
    const reply = await this.#brokers.request(broker, 'groupConfig', { group }, { expect: [Status.noGroup] });
    return reply.code === Status.ok ? parseBody<GroupConfig>(reply) : {};
  }

  /** Also mends a group that a stock broker made by itself, unordered, when some client named it. */
  async #configure(broker: string, groupName: string): Promise<void> {
    const config = await this.#config(broker, groupName);
    if (isSafe(config)) return;
    // Attributes are given as changes, and none means that they stay.
    const safe = { groupName, consumeMessageOrderly: true, retryMaxTimes: RETRIES_OUT_OF_REACH, attributes: {} };
    await this.#brokers.request(broker, 'putGroup', {}, { body: jsonBody({ ...config, ...safe }) });
  }
}

function isSafe({ consumeMessageOrderly = false, retryMaxTimes = 0 }: GroupConfig): boolean {
  return consumeMessageOrderly && retryMaxTimes >= RETRIES_OUT_OF_REACH;
}

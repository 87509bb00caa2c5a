import { RedomqError, type TopicSpec } from '../../../core/ports/index.ts';
import { nativeTopic } from '../names.ts';
import { HOUR, queuesOf, type Route } from '../transport.ts';
import { limitsOf } from './broker-limits.ts';
import type { Brokers } from './brokers.ts';
import { parseBody, parseLooseBody } from './frame.ts';
import { formatLayout, type Layout, parseLayout, spread } from './layout.ts';
import { forgetName, rememberName } from './long-names.ts';
import { withMutex } from './mutex.ts';
import type { NameServers } from './name-servers.ts';
import { Status } from './protocol.ts';

export interface FoundTopic extends Route {
  readonly layout: Layout;
  /** Brokers that should have the topic and say that they do not, as when its creator died half-way. */
  readonly lacking: readonly string[];
}

interface TopicConfig {
  readQueueNums: number;
  writeQueueNums: number;
  attributes?: Record<string, string>;
}

/** Where RocketMQ's tools record an ordered topic's layout. A route leaves out a broker that is down; this does not. */
const LAYOUTS = 'ORDER_TOPIC_CONFIG';
const READ_AND_WRITE = 6;

export class Topics {
  readonly #nameServers: NameServers;
  readonly #brokers: Brokers;
  readonly #cluster: string | undefined;

  constructor(nameServers: NameServers, brokers: Brokers, cluster: string | undefined) {
    this.#nameServers = nameServers;
    this.#brokers = brokers;
    this.#cluster = cluster;
  }

  async open(spec: TopicSpec, signal: AbortSignal): Promise<Route> {
    if (!spec.autoCreate) return this.require(spec.name);
    const found = await this.#find(spec.name);
    if (found?.lacking.length === 0) return found;
    const masters = await this.masters();
    return this.#locked(spec.name, masters, signal, () => this.#create(spec, masters));
  }

  async require(name: string): Promise<FoundTopic> {
    const found = await this.#find(name);
    if (found) return found;
    const message = `Topic "${name}" does not exist. Create "${nativeTopic(name)}" on RocketMQ, or allow autoCreate.`;
    throw new RedomqError('TOPIC_NOT_FOUND', message, { stored: 'no' });
  }

  /** Asks only a name server, which answers from memory and logs nothing. */
  async isRouted(topic: string): Promise<boolean> {
    return (await this.#routed(topic)).size > 0;
  }

  /** `prepare` sees the new layout before any producer can. */
  async grow(name: string, partitions: number, signal: AbortSignal, prepare: (route: Route) => Promise<void>) {
    await this.#locked(name, await this.masters(), signal, async () => {
      const found = await this.require(name);
      const layout = spread(found.layout, partitions);
      await prepare({ ...found, queues: queuesOf(layout) });
      const grown = [...layout.keys()].filter((broker) => layout.get(broker) !== found.layout.get(broker));
      await this.#put(found.topic, found.type, layout, grown);
    });
  }

  async delete({ name, topic, layout }: FoundTopic): Promise<void> {
    await this.deleteNative(topic, [...layout.keys()]);
    await this.#nameServers.tell('deleteValue', { namespace: LAYOUTS, key: topic });
    await forgetName(this.#nameServers, topic, name);
  }

  async deleteNative(topic: string, brokers: readonly string[]): Promise<void> {
    await Promise.all(brokers.map((broker) => this.#brokers.request(broker, 'deleteTopic', { topic })));
    await this.#nameServers.tell('deleteRoute', { topic });
  }

  /** The brokers of the URL's cluster that have a master, in order. There is at least one. */
  async masters(): Promise<string[]> {
    const all = [...(await this.#nameServers.brokers())].filter(([, { master }]) => master);
    const names = all.filter(([, { cluster }]) => cluster === (this.#cluster ?? cluster)).map(([name]) => name);
    if (names.length > 0) return names.sort();
    const where = this.#cluster === undefined ? '' : ` in cluster "${this.#cluster}"`;
    const message = `RocketMQ's name server knows no broker${where}. Check the URL, and that a broker is up.`;
    throw new RedomqError('BROKER_UNAVAILABLE', message, { stored: 'no' });
  }

  /** The name servers only say whom to ask, since they lag behind the brokers. */
  async #find(name: string): Promise<FoundTopic | undefined> {
    const topic = nativeTopic(name);
    const [routed, recorded] = await Promise.all([
      this.#routed(topic),
      this.#nameServers.value(LAYOUTS, topic).then(parseLayout),
    ]);
    const layout = new Map([...recorded, ...routed]);
    const lacking: string[] = [];
    let type: string | undefined;
    let outage: RedomqError | undefined;
    const ask = async (broker: string) => {
      try {
        const config = await this.#config(broker, topic);
        if (config) {
          layout.set(broker, config.writeQueueNums);
          type = config.attributes?.['message.type'] ?? 'NORMAL';
        } else if (recorded.has(broker)) lacking.push(broker);
        else layout.delete(broker);
      } catch (error) {
        if (!(error instanceof RedomqError && error.retryable)) throw error;
        outage = error;
      }
    };
    await Promise.all([...layout.keys()].map(ask));
    if (type === undefined && outage) throw outage;
    return type === undefined ? undefined : { name, topic, type, queues: queuesOf(layout), layout, lacking };
  }

  async #routed(topic: string): Promise<Layout> {
    const reply = await this.#nameServers.ask('route', { topic }, { expect: [Status.noTopic] });
    if (reply.code !== Status.ok) return new Map();
    const { queueDatas } = parseLooseBody<{ queueDatas: (TopicConfig & { brokerName: string })[] }>(reply);
    return new Map(queueDatas.map(({ brokerName, writeQueueNums }) => [brokerName, writeQueueNums]));
  }

  async #config(broker: string, topic: string): Promise<TopicConfig | undefined> {
    const reply = await this.#brokers.request(broker, 'topicConfig', { topic }, { expect: [Status.noTopic] });
    if (reply.code !== Status.ok) return undefined;
    const config = parseBody<TopicConfig>(reply);
    const { readQueueNums: read, writeQueueNums: write } = config;
    if (read === write) return config;
    throw new RedomqError(
      'TOPOLOGY_MISMATCH',
      `RocketMQ's topic "${topic}" has ${write} queues to write and ${read} to read on "${broker}", so some messages would not be read. Make the two equal.`,
    );
  }

  #locked<T>(name: string, [broker]: string[], signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    return withMutex(this.#brokers, { broker: broker!, topic: nativeTopic(name), group: 'redomq' }, signal, work);
  }

  async #create(spec: TopicSpec, masters: string[]): Promise<Route> {
    const found = await this.#find(spec.name);
    if (found) {
      if (found.lacking.length > 0) await this.#put(found.topic, found.type, found.layout, found.lacking);
      return found;
    }
    await this.#checkOneCluster(masters);
    await this.#checkRetention(spec, masters[0]!);
    const topic = nativeTopic(spec.name);
    const type = spec.halfMessages ? 'TRANSACTION' : 'FIFO';
    const layout = spread(new Map(masters.map((broker) => [broker, 0])), spec.partitions);
    await rememberName(this.#nameServers, topic, spec.name);
    await this.#put(topic, type, layout, [...layout.keys()]);
    return { name: spec.name, topic, type, queues: queuesOf(layout) };
  }

  /** The layout goes first, so that nobody numbers the partitions by a part of it. */
  async #put(topic: string, type: string, layout: Layout, brokers: readonly string[]): Promise<void> {
    await this.#nameServers.tell('putValue', { namespace: LAYOUTS, key: topic, value: formatLayout(layout) });
    const put = (broker: string) =>
      this.#brokers.request(broker, 'putTopic', {
        topic,
        defaultTopic: topic,
        readQueueNums: layout.get(broker)!,
        writeQueueNums: layout.get(broker)!,
        perm: READ_AND_WRITE,
        topicFilterType: 'SINGLE_TAG',
        order: true,
        attributes: `+message.type=${type}`,
      });
    await Promise.all(brokers.map(put));
  }

  async #checkOneCluster(masters: string[]): Promise<void> {
    const known = await this.#nameServers.brokers();
    const clusters = new Set(masters.flatMap((broker) => known.get(broker)?.cluster ?? []));
    if (clusters.size <= 1) return;
    const message = `The name server knows several clusters (${[...clusters].join(', ')}). Add cluster=NAME to the URL, to say where topics are created.`;
    throw new RedomqError('INVALID_URL', message);
  }

  /** A broker has one retention for all its topics. `Infinity` gets all that there is. */
  async #checkRetention({ name, retention }: TopicSpec, broker: string): Promise<void> {
    if (retention === undefined || retention === Infinity) return;
    const { retention: kept } = await limitsOf(this.#brokers, broker);
    if (retention <= kept) return;
    const message = `Topic "${name}" asks for a longer retention than the ${kept / HOUR} hours that RocketMQ keeps. Raise fileReservedTime on the brokers.`;
    throw new RedomqError('UNSUPPORTED', message);
  }
}

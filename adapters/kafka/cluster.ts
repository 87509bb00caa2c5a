import { abortable, RedomqError } from '../../core/ports/index.ts';
import { check, is, refusal, topicNotFound } from './errors.ts';
import type { Client } from './kafkajs.ts';
import { Link } from './link.ts';
import type { Api, Request, Response } from './protocol.ts';
import { type Address, addressOf, type Settings } from './settings.ts';

/** Where a topic's partitions are. */
export interface Route {
  /** The topic's name on Kafka. */
  readonly topic: string;
  /** By partition; undefined while it has no leader. */
  readonly leaders: readonly (Address | undefined)[];
  /** The fewest that any partition has. */
  readonly copies: number;
}

/** Sends wait for replication, so they share no socket with quick questions. */
type Purpose = 'send' | 'ask';

// No topics means all of them to kafkajs, so a question about the brokers alone names a topic that cannot exist.
const NO_TOPIC = ['.'];

/** The brokers, the links to them, and what they last said of each topic. One broker may fail; `failed` is for all. */
export class Cluster implements Disposable {
  readonly client: Client;
  readonly settings: Settings;
  readonly #failure = Promise.withResolvers<RedomqError>();
  readonly #closing = new AbortController();
  readonly #links = new Set<Link>();
  readonly #shared = new Map<string, Link>();
  readonly #routes = new Map<string, Route>();
  #brokers: readonly Address[] = [];
  #controller: Address | undefined;
  #contact: Promise<Link> | undefined;
  #probing = false;
  /** Known once the cluster has answered. */
  id: string | null | undefined;

  constructor(client: Client, settings: Settings) {
    this.client = client;
    this.settings = settings;
  }

  get failed(): Promise<RedomqError> {
    return this.#failure.promise;
  }

  /** A link of the caller's own. */
  dial(address: Address): Link {
    this.#closing.signal.throwIfAborted();
    const link = new Link(this.client, this.settings, address, () => {
      this.#links.delete(link);
      if (!link.disposed && this.id !== undefined) void this.#probe();
    });
    this.#links.add(link);
    return link;
  }

  /** A shared link. Brokers close idle sockets, so one that has ended is replaced. */
  link(address: Address, purpose: Purpose = 'ask'): Link {
    const key = `${purpose} ${address.label}`;
    if (this.#shared.get(key)?.ended !== false) this.#shared.set(key, this.dial(address));
    return this.#shared.get(key)!;
  }

  /** Asks whichever broker answers. */
  async ask<A extends Api>(api: A, request: Request<A>, signal: AbortSignal): Promise<Response<A>> {
    return (await abortable(this.#anyLink(), signal)).call(api, request, signal);
  }

  async brokers(signal: AbortSignal): Promise<readonly Address[]> {
    await this.#metadata(NO_TOPIC, signal);
    return this.#brokers;
  }

  async controller(signal: AbortSignal): Promise<Link> {
    await this.brokers(signal);
    if (!this.#controller) throw refusal('NOT_CONTROLLER', 'name its controller');
    return this.link(this.#controller);
  }

  async coordinator(groupId: string, signal: AbortSignal): Promise<Address> {
    const answer = await this.ask('GroupCoordinator', { groupId }, signal);
    check(answer, `find the coordinator of group "${groupId}"`);
    return addressOf(answer.coordinator);
  }

  /** All topics, or those that exist among the given ones. */
  async topics(signal: AbortSignal, among: string[] = []): Promise<string[]> {
    const { topicMetadata } = await this.#metadata(among, signal);
    return topicMetadata
      .filter(({ topicErrorCode: code }) => code === 0 || is(code, 'LEADER_NOT_AVAILABLE'))
      .map(({ topic }) => topic);
  }

  /** The route as it was last seen. */
  knownRoute(topic: string): Route | undefined {
    return this.#routes.get(topic);
  }

  /** The route as it is now. */
  async route(topic: string, signal: AbortSignal): Promise<Route> {
    const route = await this.find(topic, signal);
    if (!route) throw topicNotFound(topic);
    return route;
  }

  findIfAllowed(topic: string, signal: AbortSignal): Promise<Route | undefined> {
    return this.find(topic, signal).catch((error: RedomqError) => {
      if (error.code !== 'FORBIDDEN') throw error;
      return undefined;
    });
  }

  async find(topic: string, signal: AbortSignal): Promise<Route | undefined> {
    const { brokers, topicMetadata } = await this.#metadata([topic], signal);
    const { topicErrorCode: errorCode, partitionMetadata } = topicMetadata[0]!;
    if (is(errorCode, 'UNKNOWN_TOPIC_OR_PARTITION')) return void this.#routes.delete(topic);
    check({ errorCode }, `describe topic "${topic}"`);
    const addresses = new Map(brokers.map((broker) => [broker.nodeId, addressOf(broker)]));
    const partitions = partitionMetadata.toSorted((a, b) => a.partitionId - b.partitionId);
    const leaders = partitions.map(({ leader }) => addresses.get(leader));
    const copies = partitions.reduce((fewest, { replicas }) => Math.min(fewest, replicas.length), Infinity);
    const route = { topic, leaders, copies };
    this.#routes.set(topic, route);
    return route;
  }

  [Symbol.dispose](): void {
    this.#closing.abort(new RedomqError('CONNECTION_LOST', 'The connection to Kafka was closed.'));
    for (const link of this.#links) link[Symbol.dispose]();
  }

  async #metadata(topics: string[], signal: AbortSignal): Promise<Response<'Metadata'>> {
    const answer = await this.ask('Metadata', { topics, allowAutoTopicCreation: false }, signal);
    const controller = answer.brokers.find(({ nodeId }) => nodeId === answer.controllerId);
    this.#brokers = answer.brokers.map(addressOf);
    this.#controller = controller && addressOf(controller);
    this.id = answer.clusterId;
    return answer;
  }

  async #anyLink(): Promise<Link> {
    const contact = this.#contact;
    const link = await contact?.catch(() => undefined);
    if (link && !link.ended) return link;
    if (this.#contact === contact) this.#contact = this.#dialAny();
    return this.#contact!;
  }

  /** Dials them all at once, so that a dead one costs no time. */
  async #dialAny(): Promise<Link> {
    const addresses = new Map([...this.settings.seeds, ...this.#brokers].map((address) => [address.label, address]));
    const links = [...addresses.values()].map((address) => this.dial(address));
    const first = await Promise.any(links.map((link) => link.opened())).catch(({ errors }: AggregateError) => {
      throw errors.find((error: RedomqError) => !error.retryable) ?? errors[0];
    });
    for (const link of links) if (link !== first) link[Symbol.dispose]();
    return first;
  }

  /** After a link broke: is anyone still there? The first question may go to a broker that is just as dead. */
  async #probe(): Promise<void> {
    if (this.#probing) return;
    this.#probing = true;
    const ask = () => this.brokers(this.#closing.signal);
    await ask().catch(ask).catch(this.#failure.resolve);
    this.#probing = false;
  }
}

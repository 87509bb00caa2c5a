import {
  type GroupSpec,
  type HalfMessage,
  type OutgoingRecord,
  RedomqError,
  type Sink,
  type TopicSpec,
} from '../../../core/ports/index.ts';
import { appendEach } from '../append-each.ts';
import { asAuthFailure, disposed, hasCode } from '../errors.ts';
import { halfMessage } from '../half-messages.ts';
import { type OutgoingMessage, toMessage } from '../message.ts';
import { nativeGroup, nativeTopic } from '../names.ts';
import { keylessGroups } from '../placement.ts';
import type { Settings } from '../settings.ts';
import {
  FETCH_MESSAGES,
  HEARTBEAT_MS,
  type OnCheck,
  queuesOf,
  type Route,
  stockLimits,
  type Transport,
} from '../transport.ts';
import { ProxyMember } from './member.ts';
import { Session } from './session.ts';
import { Channel, ProxyClient, type Stubs } from './vendor.ts';

/** gRPC through the proxy, which offers no administration. */
export class ProxyTransport implements Transport {
  readonly capabilities = { window: FETCH_MESSAGES, appendLanes: 8 };
  /** The proxy does not tell the brokers' own. */
  readonly limits = stockLimits;
  readonly batchRecords = 64;
  readonly admin = undefined;
  readonly failed: Promise<RedomqError>;
  readonly #fail: (error: RedomqError) => void;
  readonly #settings: Settings;
  readonly #stubs: Stubs;

  readonly #keylessGroups = new Map<number, string[]>();
  #channel: Channel;
  #client: ProxyClient;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(settings: Settings, stubs: Stubs) {
    ({ promise: this.failed, resolve: this.#fail } = Promise.withResolvers<RedomqError>());
    this.#settings = settings;
    this.#stubs = stubs;
    this.#channel = new Channel(stubs, settings.proxies[0]!, settings, this.#fail);
    this.#client = new ProxyClient(this.#channel);
  }

  /** Keeps to the first proxy that answers, since sessions and half messages live in one proxy's memory. */
  async connect(): Promise<void> {
    for (const next of [...this.#settings.proxies.slice(1), undefined]) {
      try {
        await this.#channel.probe();
        await this.#client.heartbeat();
        break;
      } catch (error) {
        if (next === undefined || !hasCode(error, 'UNREACHABLE')) throw asAuthFailure(error);
        this.#channel.close();
        this.#channel = new Channel(this.#stubs, next, this.#settings, this.#fail);
        this.#client = new ProxyClient(this.#channel);
      }
    }
    if (this.#closed) throw disposed('no');
    // The channel itself tells of a proxy that has gone or fallen silent.
    this.#timer = setInterval(() => void this.#client.heartbeat().catch(() => {}), HEARTBEAT_MS);
  }

  async open(spec: TopicSpec): Promise<Route> {
    const topic = nativeTopic(spec.name);
    const routed = await this.#client.route(topic);
    // Each queue is listed once for every replica.
    const counts = new Map<string, number>();
    for (const { broker, id } of routed) counts.set(broker, Math.max(counts.get(broker) ?? 0, id + 1));
    if (!routed[0]) throw missingTopic(spec, topic);
    if (counts.size > 1 && new Set(routed.map((queue) => queue.endpoint)).size > 1) {
      const message = `Topic "${spec.name}" lies on several brokers, each with its own proxy, and these do not agree on where a key goes. Add namesrv to the URL, or run the proxy in cluster mode.`;
      throw new RedomqError('UNSUPPORTED', message);
    }
    return { name: spec.name, topic, type: routed[0].type, queues: queuesOf(counts) };
  }

  async hasTopic(topic: string): Promise<boolean> {
    return (await this.#client.route(topic)).length > 0;
  }

  append({ topic, queues }: Route, records: readonly OutgoingRecord[], signal: AbortSignal) {
    const send = (record: OutgoingRecord) => {
      const message = toMessage(record, record.timestamp);
      if (message.messageGroup !== undefined) return this.#client.send(topic, message);
      const messageGroup = this.#keylessGroups.getOrInsertComputed(queues.length, keylessGroups)[record.partition];
      return this.#client.send(topic, { ...message, messageGroup });
    };
    return appendEach(records, send, signal);
  }

  /** It can only check that the group is there, and fit for the guarantees. */
  async ensureGroup({ name, topic }: Route, group: GroupSpec): Promise<void> {
    await using session = new Session(this.#channel, { topic, group: nativeGroup(name, group.name) });
    await session.open();
  }

  member(route: Route, group: string, sink: Sink) {
    return new ProxyMember(this.#channel, route, group, sink);
  }

  /** The proxy chooses the queue. */
  async prepare({ topic }: Route, _partition: number, message: OutgoingMessage): Promise<HalfMessage> {
    await this.#client.send(topic, message);
    return this.#half(topic, message.id, false);
  }

  async receiveChecks({ topic }: Route, onCheck: OnCheck): Promise<void> {
    const session = new Session(
      this.#channel,
      { topic },
      { check: (message, id) => onCheck(message, this.#half(topic, id, true)), ended: this.#fail },
    );

    try {
      await session.open();
    } catch (error) {
      await session[Symbol.asyncDispose]();
      throw error;
    }
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#closed = true;
    clearInterval(this.#timer);
    await Promise.all([...this.#channel.sessions].map(async (session) => session[Symbol.asyncDispose]()));
    this.#channel.close();
  }

  #half(topic: string, id: string, checked: boolean): HalfMessage {
    return halfMessage((commit) => this.#client.endTransaction(topic, id, commit, checked), 'unconfirmed');
  }
}

function missingTopic({ name, partitions, halfMessages }: TopicSpec, topic: string): RedomqError {
  const type = halfMessages ? 'TRANSACTION' : 'FIFO';
  const command = `mqadmin updateTopic -n NAMESRV -c CLUSTER -t '${topic}' -r ${partitions} -w ${partitions} -o true -a +message.type=${type}`;
  const message = `Topic "${name}" does not exist, and RocketMQ's proxy cannot create it. Add namesrv to the URL, or run this and give the proxy 20 s to notice: ${command}`;
  return new RedomqError('TOPIC_NOT_FOUND', message, { stored: 'no' });
}

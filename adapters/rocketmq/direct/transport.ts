import { randomUUID } from 'node:crypto';
import type { Admin, GroupSpec, OutgoingRecord, RedomqError, Sink, TopicSpec } from '../../../core/ports/index.ts';
import { asAuthFailure } from '../errors.ts';
import type { OutgoingMessage } from '../message.ts';
import type { Settings } from '../settings.ts';
import { brokersOf, HEARTBEAT_MS, type OnCheck, type Route, stockLimits, type Transport } from '../transport.ts';
import { directAdmin } from './admin.ts';
import { limitsOf } from './broker-limits.ts';
import { Brokers } from './brokers.ts';
import { decodeStored } from './codec.ts';
import { type Frame, jsonBody } from './frame.ts';
import { Groups } from './groups.ts';
import { DirectMember } from './member.ts';
import { NameServers } from './name-servers.ts';
import { Notice } from './protocol.ts';

import { halfAt, sendBatches, sendHalf } from './send.ts';
import { Topics } from './topics.ts';

/** The remoting protocol, straight to the name servers and brokers. */
export class DirectTransport implements Transport {
  readonly capabilities = { window: Infinity, appendLanes: 8 };
  limits = stockLimits;
  readonly batchRecords = 1024;
  readonly admin: Admin;
  readonly failed: Promise<RedomqError>;
  readonly #id = `redomq@${randomUUID()}`;
  readonly #nameServers: NameServers;
  readonly #brokers: Brokers;
  readonly #topics: Topics;
  readonly #groups: Groups;
  readonly #checks = new Map<string, { route: Route; onCheck: OnCheck }>();
  readonly #timer: NodeJS.Timeout;

  constructor(settings: Settings) {
    const { promise, resolve } = Promise.withResolvers<RedomqError>();
    this.failed = promise;
    this.#nameServers = new NameServers(settings);
    const notice = (broker: string, frame: Frame) => this.#notice(broker, frame);
    this.#brokers = new Brokers(settings, this.#nameServers, { notice, lost: resolve });
    this.#topics = new Topics(this.#nameServers, this.#brokers, settings.cluster);
    this.#groups = new Groups(this.#nameServers, this.#brokers);
    this.admin = directAdmin(this.#nameServers, this.#brokers, this.#topics, this.#groups);
    // It finds a silent broker, and keeps the others from closing an idle socket. A lost socket tells of itself.
    this.#timer = setInterval(() => {
      const checking = this.#checks.values().flatMap(({ route }) => brokersOf(route));
      this.#heartbeat([...new Set([...this.#brokers.connected, ...checking])]).catch(() => {});
    }, HEARTBEAT_MS);
  }

  async connect(): Promise<void> {
    const broker = await this.#heartbeat(await this.#topics.masters()).catch((error: unknown) => {
      throw asAuthFailure(error);
    });
    this.limits = await limitsOf(this.#brokers, broker);
  }

  open(spec: TopicSpec, signal: AbortSignal) {
    return this.#topics.open(spec, signal);
  }

  hasTopic(topic: string) {
    return this.#topics.isRouted(topic);
  }

  append(route: Route, records: readonly OutgoingRecord[]) {
    return sendBatches(this.#brokers, route, records);
  }

  ensureGroup(route: Route, group: GroupSpec, signal: AbortSignal) {
    return this.#groups.ensure(route, group, signal);
  }

  member(route: Route, group: string, sink: Sink) {
    return new DirectMember(this.#brokers, route, group, sink);
  }

  prepare(route: Route, partition: number, message: OutgoingMessage) {
    return sendHalf(this.#brokers, route.topic, route.queues[partition]!, message);
  }

  async receiveChecks(route: Route, onCheck: OnCheck): Promise<void> {
    this.#checks.set(route.topic, { route, onCheck });
    try {
      await this.#heartbeat(brokersOf(route));
    } catch (error) {
      this.#checks.delete(route.topic);
      throw error;
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    clearInterval(this.#timer);
    this.#brokers.close();
    this.#nameServers.close();
    return Promise.resolve();
  }

  /** Resolves to the first of them that answers. */
  #heartbeat(brokers: readonly string[]): Promise<string> {
    const producerDataSet = [...this.#checks.keys()].map((groupName) => ({ groupName }));
    const body = jsonBody({ clientID: this.#id, producerDataSet });
    const replies = brokers.map((broker) =>
      this.#brokers.request(broker, 'heartbeat', {}, { body }).then(() => broker),
    );
    return Promise.any(replies).catch(() => replies[0]!);
  }

  #notice(broker: string, { code, fields, body }: Frame): void {
    if (code !== Notice.checkTransaction) return;
    const [message] = decodeStored(body);
    const topic = message?.properties.find(([name]) => name === 'PGROUP')?.[1];
    if (!message || topic === undefined) return;
    const half = halfAt(this.#brokers, broker, topic, {
      tranStateTableOffset: fields.tranStateTableOffset!,
      commitLogOffset: fields.commitLogOffset!,
      transactionId: fields.transactionId!,
      fromTransactionCheck: true,
    });
    this.#checks.get(topic)?.onCheck(message, half);
  }
}

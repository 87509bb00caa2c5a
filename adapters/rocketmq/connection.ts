import {
  type Admin,
  type Capabilities,
  type Connection,
  RedomqError,
  type Sink,
  type TopicHandle,
  type TopicSpec,
} from '../../core/ports/index.ts';
import { call } from './call.ts';
import { disposed } from './errors.ts';
import { TransactionTopics } from './half-messages.ts';
import { nativeGroup, nativeTopic } from './names.ts';
import { messageGroupOf, queueOf } from './placement.ts';
import type { Member, Route, Transport } from './transport.ts';

const BATCH_BYTES = 2 ** 20;
/** A key's half messages take two round trips each, and an append that outlasts its timeout is sent again whole. */
const HALF_BATCH_RECORDS = 64;
/** Room for a record's framing, and for what it carries in the driver's own properties. */
const FRAMING_BYTES = 64 * 2 ** 10;

/** All that the two transports have in common. */
export class RocketMqConnection implements Connection {
  readonly capabilities: Capabilities;
  readonly admin: Admin | undefined;
  readonly failed: Promise<RedomqError>;
  readonly #transport: Transport;
  readonly #transactions: TransactionTopics;
  readonly #members = new Set<Member>();
  #disposing: Promise<void> | undefined;

  constructor(transport: Transport) {
    const maxRetention = transport.limits.retention;
    this.capabilities = { history: true, shared: true, readsAhead: true, maxRetention, ...transport.capabilities };
    this.admin = transport.admin;
    this.failed = transport.failed;
    this.#transport = transport;
    this.#transactions = new TransactionTopics(transport);
  }

  openTopic(spec: TopicSpec, signal: AbortSignal): Promise<TopicHandle> {
    return call(signal, async () => {
      checkReplication(spec);
      const route = await this.#transport.open(spec, signal);
      checkType(spec, route);
      if (spec.halfMessages) await this.#transactions.offerToAnswer(route);
      return this.#handleOf(route, spec.halfMessages);
    });
  }

  findTopics(names: readonly string[], signal: AbortSignal): Promise<string[]> {
    return call(signal, async () => {
      const found = await Promise.all(names.map((name) => this.#transport.hasTopic(nativeTopic(name))));
      return names.filter((_, index) => found[index]);
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return (this.#disposing ??= this.#dispose());
  }

  #handleOf(route: Route, halfMessages: boolean): TopicHandle {
    const transport = this.#transport;
    const sender = halfMessages ? this.#transactions : transport;
    const partitions = route.queues.length;
    const { messageBytes } = transport.limits;
    return {
      partitions,
      limits: {
        batchRecords: halfMessages ? HALF_BATCH_RECORDS : transport.batchRecords,
        batchBytes: Math.min(BATCH_BYTES, messageBytes / 4),
        recordBytes: Math.max(messageBytes - FRAMING_BYTES, messageBytes / 2),
      },
      halfMessages: halfMessages ? this.#transactions.portOf(route) : undefined,
      partitionOf: (key) => queueOf(messageGroupOf(key), partitions),
      append: (records, signal) => call(signal, () => sender.append(route, records, signal)),
      ensureGroup: (group, signal) => call(signal, () => transport.ensureGroup(route, group, signal)),
      subscribe: (group, sink, signal) => this.#subscribe(route, group, sink, signal),
    };
  }

  async #subscribe(route: Route, group: string, sink: Sink, signal: AbortSignal): Promise<AsyncDisposable> {
    if (this.#disposing) throw disposed('no');
    const member = this.#transport.member(route, nativeGroup(route.name, group), sink);
    this.#members.add(member);
    const leave = async () => {
      await member[Symbol.asyncDispose]();
      this.#members.delete(member);
    };
    try {
      await call(signal, () => member.join());
    } catch (error) {
      // It stays among the members until it has left, so disposing of the connection waits for it.
      void leave();
      throw error;
    }
    return { [Symbol.asyncDispose]: leave };
  }

  async #dispose(): Promise<void> {
    await Promise.all([...this.#members].map(async (member) => member[Symbol.asyncDispose]()));
    await this.#transport[Symbol.asyncDispose]();
  }
}

function checkReplication({ name, replication }: TopicSpec): void {
  if (replication === undefined || replication === 'single') return;
  throw new RedomqError(
    'UNSUPPORTED',
    `Topic "${name}" asks for replication '${replication}', but RocketMQ replicates whole brokers, not topics. ` +
      'Set it up on the brokers and leave the option out, or use Kafka or RabbitMQ.',
  );
}

function checkType({ name, halfMessages }: TopicSpec, { topic, type }: Route): void {
  if (type === 'MIXED' || (type === 'TRANSACTION') === halfMessages) return;
  const nextStep = halfMessages
    ? 'half messages need a TRANSACTION topic. Drop `halfMessages`'
    : 'such a topic keeps no order. Declare it with `halfMessages: true`';
  throw new RedomqError(
    'TOPOLOGY_MISMATCH',
    `Topic "${name}" is the ${type} topic "${topic}" on RocketMQ, and ${nextStep}, or use another name.`,
  );
}

import { clearInterval, setInterval } from 'node:timers';
import { decodeBatch, encodeBatch, type Batch } from '../../broker/batch.ts';
import type { Engine } from '../../broker/engine/engine.ts';
import type { Member } from '../../broker/engine/member.ts';
import type { Topic } from '../../broker/state/topic.ts';
import {
  abortError,
  allStored,
  hashPartition,
  RedomqError,
  type Admin,
  type AppendLimits,
  type Capabilities,
  type Connection,
  type OutgoingRecord,
  type Sink,
  type TopicHandle,
  type TopicSpec,
} from '../../core/ports/index.ts';
import { adminOf } from './admin.ts';
import { call } from './call.ts';

const limits: AppendLimits = { batchRecords: 8192, batchBytes: 4 * 2 ** 20, recordBytes: 256 * 2 ** 20 };

/** A connection to an engine in this process, which it owns. */
export class EmbeddedConnection implements Connection {
  readonly capabilities: Capabilities;
  readonly admin: Admin;
  /** Never: a log that has stopped must stay stopped, and not be opened anew. Its calls reject instead. */
  readonly failed = new Promise<RedomqError>(() => {});
  readonly #engine: Engine;
  readonly #memberships = new Set<Disposable>();
  /** Stands in for a broker's socket: while there is a member, the process stays alive. */
  readonly #keepAlive = setInterval(() => {}, 2 ** 30).unref();

  constructor(engine: Engine) {
    this.#engine = engine;
    this.capabilities = { history: engine.history, shared: false, window: Infinity, readsAhead: true, appendLanes: 1 };
    this.admin = adminOf(engine);
  }

  async openTopic(spec: TopicSpec, signal: AbortSignal): Promise<TopicHandle> {
    if ((spec.replication ?? 'single') !== 'single') {
      throw new RedomqError(
        'UNSUPPORTED',
        `Topic "${spec.name}" asks for replication '${spec.replication}', but the built-in broker keeps one copy. ` +
          `Use 'single', or Kafka, RabbitMQ or RocketMQ.`,
      );
    }
    const engine = this.#engine;
    const topic = await call(signal, () => engine.openTopic(spec));
    const partitions = topic.partitions.length;
    return {
      partitions,
      limits,
      partitionOf: (key) => hashPartition(key, partitions),
      append: async (records, signal) => {
        await call(signal, () => engine.append(topic, encodeByPartition(records)));
        return allStored;
      },
      ensureGroup: (group, signal) => call(signal, () => engine.ensureGroup(topic, group)),
      subscribe: async (group, sink, signal) => {
        if (signal.aborted) throw abortError(signal);
        return this.#join(topic, group, sink);
      },
    };
  }

  findTopics(names: readonly string[], signal: AbortSignal): Promise<string[]> {
    return call(signal, () => names.filter((name) => this.#engine.hasTopic(name)));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    clearInterval(this.#keepAlive);
    await this.#engine[Symbol.asyncDispose]();
  }

  #join(topic: Topic, group: string, sink: Sink): AsyncDisposable {
    const membership = this.#engine.join(topic, group, decodingMember(sink));
    this.#memberships.add(membership);
    this.#keepAlive.ref();
    return {
      [Symbol.asyncDispose]: async () => {
        membership[Symbol.dispose]();
        this.#memberships.delete(membership);
        if (this.#memberships.size === 0) this.#keepAlive.unref();
      },
    };
  }
}

function encodeByPartition(records: readonly OutgoingRecord[]): Map<number, Batch> {
  const batches = new Map<number, Batch>();
  for (const [partition, own] of Map.groupBy(records, (record) => record.partition)) {
    batches.set(partition, encodeBatch(own));
  }
  return batches;
}

function decodingMember(sink: Sink): Member {
  return {
    assigned(lease) {
      const partitionSink = sink.assigned(lease);
      return {
        deliver: (batch, from) => partitionSink.deliver(decodeBatch(batch, from)),
        drain: () => partitionSink.drain(),
        lost: () => partitionSink.lost(),
      };
    },
    failed: (error) => sink.failed(error),
    report: (error) => sink.report(error),
  };
}

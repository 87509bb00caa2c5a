import {
  allStored,
  type AppendFailure,
  type AppendFailures,
  type OutgoingRecord,
  type RedomqError,
} from '../../../core/ports/index.ts';
import type { Cluster } from '../cluster.ts';
import { check, is, onceSettled, refusal, storedAfter } from '../errors.ts';
import { BROKER_TIMEOUT } from '../protocol.ts';
import { writeBatch } from '../records/write-batch.ts';
import type { Address } from '../settings.ts';
import { Stamps } from './stamps.ts';

/** By partition. A partition's records are one batch, which Kafka stores whole or not at all. */
type Failures = Map<number, AppendFailure>;

interface Part {
  readonly partition: number;
  readonly records: readonly OutgoingRecord[];
  readonly stamps: Stamps;
}

/** Idempotent sends: one request to each leader. */
export class Appender {
  readonly #cluster: Cluster;
  readonly #stamps = new Map<string, Stamps[]>();
  /** Topics whose last append failed, perhaps because a leader has moved. */
  readonly #doubtful = new Set<string>();
  #producerId: bigint | undefined;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  async append(topic: string, records: readonly OutgoingRecord[], signal: AbortSignal): Promise<AppendFailures> {
    const parts: Part[] = [];
    let route = this.#doubtful.has(topic) ? undefined : this.#cluster.knownRoute(topic);
    try {
      route ??= await this.#cluster.route(topic, signal);
      this.#doubtful.delete(topic);
      const known = this.#stamps.getOrInsertComputed(topic, () => []);
      for (const [partition, its] of Map.groupBy(records, (record) => record.partition)) {
        let stamps = known[partition];
        if (!stamps || stamps.spent)
          stamps = known[partition] = await this.#newStamps(topic, partition, stamps, signal);
        parts.push({ partition, records: its, stamps });
      }
    } catch (error) {
      return new Map(records.map((_, index) => [index, { error: error as RedomqError, stored: 'no' }]));
    }

    const failures: Failures = new Map();
    const { leaders } = route;
    const byLeader = Map.groupBy(parts, ({ partition }) => leaders[partition]);
    await Promise.all([...byLeader].map(([leader, led]) => this.#produce(topic, leader, led, failures, signal)));
    if (failures.size === 0) return allStored;
    this.#doubtful.add(topic);
    const byIndex = new Map<number, AppendFailure>();
    for (const [index, { partition }] of records.entries()) {
      if (failures.has(partition)) byIndex.set(index, failures.get(partition)!);
    }
    return byIndex;
  }

  async #produce(topic: string, leader: Address | undefined, parts: Part[], failures: Failures, signal: AbortSignal) {
    const action = `store a batch in topic "${topic}"`;
    if (!leader) {
      const error = refusal('LEADER_NOT_AVAILABLE', action);
      for (const { partition } of parts) failures.set(partition, { error, stored: 'no' });
      return;
    }
    const batches = parts.map(({ partition, records, stamps }) => {
      const stamp = stamps.take(records);
      return { partition, records, stamps, stamp, bytes: writeBatch(records, stamp) };
    });

    let errorCodes: Map<number, number>;
    try {
      const request = { topic, batches, timeout: BROKER_TIMEOUT };
      const answer = await this.#cluster.link(leader, 'send').call('Produce', request, signal);
      errorCodes = new Map(answer.topics[0].partitions.map(({ partition, errorCode }) => [partition, errorCode]));
    } catch (thrown) {
      const error = thrown as RedomqError;
      const stored = error.code === 'UNREACHABLE' ? 'no' : 'maybe';
      for (const { partition, records, stamps, stamp } of batches) {
        stamps.failed(records, stamp);
        failures.set(partition, { error, stored });
      }
      return;
    }

    let gone: Promise<RedomqError | undefined> | undefined;
    for (const { partition, records, stamps, stamp } of batches) {
      const code = errorCodes.get(partition) ?? -1;
      if (code === 0 || is(code, 'DUPLICATE_SEQUENCE_NUMBER')) continue;
      const badStamp = is(code, 'OUT_OF_ORDER_SEQUENCE_NUMBER', 'INVALID_PRODUCER_EPOCH', 'UNKNOWN_PRODUCER_ID');
      if (badStamp) stamps.rejected(stamp);
      else stamps.failed(records, stamp);
      const missing = is(code, 'UNKNOWN_TOPIC_OR_PARTITION') ? await (gone ??= this.#gone(topic, signal)) : undefined;
      failures.set(partition, { error: missing ?? refusal(code, action), stored: storedAfter(code) });
    }
  }

  /** `TOPIC_NOT_FOUND`, if the metadata bears a leader out. */
  #gone(topic: string, signal: AbortSignal): Promise<RedomqError | undefined> {
    return this.#cluster.route(topic, signal).then(
      () => undefined,
      (error: RedomqError) => error,
    );
  }

  async #newStamps(topic: string, partition: number, spent: Stamps | undefined, signal: AbortSignal): Promise<Stamps> {
    if (this.#producerId === undefined || this.#producerId === spent?.producerId) {
      this.#producerId = await onceSettled(signal, async () => {
        const answer = await this.#cluster.ask('InitProducerId', { transactionalId: null }, signal);
        check(answer, `give out a producer id for topic "${topic}"`);
        return BigInt(answer.producerId);
      });
    }
    return new Stamps(`${this.#cluster.id} ${topic} ${partition}`, this.#producerId);
  }
}

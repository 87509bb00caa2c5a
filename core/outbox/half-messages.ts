import { randomUUID } from 'node:crypto';
import { detached } from '../ambient.ts';
import { own } from '../own-properties.ts';
import {
  abortable,
  type HalfMessage,
  type HalfMessages,
  type OpenStore,
  type Properties,
  type StoreUnit,
  type TopicHandle,
  toRedomqError,
} from '../ports/index.ts';
import type { Outgoing } from '../produce/outgoing.ts';
import type { Runtime } from '../runtime.ts';
import type { TopicAccess } from '../supervise/topic-access.ts';
import { deadline, ignore, pause, recoveryDelay, settledOrAborted } from '../util/time.ts';
import { toRow } from './rows.ts';

/** The longest that a transaction waits for the broker; after that its row alone suffices. */
const brokerPatience = 3000;
/** How long a topic then uses the outbox, so that not every transaction holds its locks for a silent broker. */
const restTime = 10_000;
/** Longer, since no caller waits, and a commit that lands after it was given up makes a copy. */
const settlePatience = 6000;
const tooLate = 'The broker did not answer in time.';

export interface Prepared {
  readonly token: string;
  /** Unset if the broker did not confirm it. */
  readonly half: HalfMessage | undefined;
}

/** Half messages: each is prepared before the commit, settled after it, and backed by a row. */
export class HalfMessageFlow {
  readonly #runtime: Runtime;
  readonly #store: OpenStore;
  readonly #destination: string;
  readonly #onPromoted: () => void;
  /** Tokens that this process is about to settle, so that it leaves their check-backs alone. */
  readonly #inHand = new Set<string>();
  readonly #restsUntil = new Map<TopicAccess, number>();

  constructor(runtime: Runtime, store: OpenStore, destination: string, onPromoted: () => void) {
    this.#runtime = runtime;
    this.#store = store;
    this.#destination = destination;
    this.#onPromoted = onPromoted;
  }

  /** Prepares what the broker can take as half messages, and returns the other records. */
  async prepare(unit: StoreUnit<unknown>, records: readonly Outgoing[], prepared: Prepared[]): Promise<Outgoing[]> {
    const plain: Outgoing[] = [];
    const halves: { record: Outgoing; token: string; handle: TopicHandle }[] = [];
    const handles = new Map<TopicAccess, TopicHandle | undefined>();
    for (const record of records) {
      const { topic } = record;
      if (!handles.has(topic)) handles.set(topic, await this.#handleOf(topic));
      const handle = handles.get(topic);
      if (handle?.halfMessages) halves.push({ record, token: randomUUID(), handle });
      else plain.push(record);
    }
    if (halves.length === 0) return plain;

    // Rows first: a check-back that found none would take the transaction for rolled back.
    await unit.writeHalves(halves.map(({ record, token }) => ({ ...toRow(record, this.#destination), token })));
    using limit = deadline(brokerPatience, tooLate);
    const preparing = halves.map(async ({ record, token, handle }) => {
      this.#inHand.add(token);
      const { id, key, timestamp, body } = record;
      const partition = handle.partitionOf(key ?? id);
      const properties = { ...record.properties, [own.halfRow]: `${this.#store.id} ${token}` };
      const half = handle.halfMessages!.prepare({ id, key, partition, timestamp, body, properties }, limit.signal);
      return { token, half: await this.#patiently(record.topic, half, limit.signal) };
    });
    for (const one of await Promise.all(preparing)) prepared.push(one);
    return plain;
  }

  /** In the background: the rows are safe, and check-backs and the relay settle whatever this leaves. */
  settle(prepared: readonly Prepared[], outcome: 'commit' | 'rollback' | 'unknown'): void {
    if (prepared.length > 0) this.#inBackground(prepared, () => this.#conclude(prepared, outcome));
  }

  /** Answers the topic's check-backs, on every connection, until the signal aborts. */
  async answerChecks(topic: TopicAccess, signal: AbortSignal): Promise<void> {
    const { reporter } = this.#runtime;
    const owner = {};
    for (let failures = 1; !signal.aborted; failures++) {
      try {
        const { handle, link } = await topic.open(signal);
        await handle.halfMessages?.answerChecks(this.#onCheck, link.signal);
        reporter.recovered(owner);
        failures = 1;
        await settledOrAborted(new Promise(ignore), AbortSignal.any([signal, link.signal]));
      } catch (error) {
        const problem = toRedomqError(error, 'BROKER_UNAVAILABLE', 'Cannot answer check-backs');
        if (!signal.aborted) reporter.degraded(owner, `check-backs ${topic.spec.name}`, problem);
      }
      await pause(recoveryDelay(failures), signal);
    }
  }

  async #handleOf(topic: TopicAccess): Promise<TopicHandle | undefined> {
    const isResting = performance.now() < (this.#restsUntil.get(topic) ?? 0);
    if (!topic.spec.halfMessages || !this.#runtime.supervisor.link || isResting) return undefined;
    if (topic.current) return topic.current.handle;
    using limit = deadline(brokerPatience, tooLate);
    return (await this.#patiently(topic, topic.open(limit.signal), limit.signal))?.handle;
  }

  /** No failure is the transaction's: the relay meets the same one, and reports it. */
  #patiently<T>(topic: TopicAccess, call: Promise<T>, limit: AbortSignal): Promise<T | undefined> {
    return abortable(call, limit).catch(() => {
      if (limit.aborted) this.#restsUntil.set(topic, performance.now() + restTime);
      return undefined;
    });
  }

  readonly #onCheck: Parameters<HalfMessages['answerChecks']>[0] = ({ properties }, half) => {
    const token = this.#ownToken(properties);
    if (token === undefined || this.#inHand.has(token) || this.#runtime.isClosing) return;
    this.#inHand.add(token);
    const asked = [{ token, half }];
    this.#inBackground(asked, async () => {
      const state = await this.#store.halves.probe(token);
      if (state !== 'open') await this.#conclude(asked, state === 'committed' ? 'commit' : 'rollback');
    });
  };

  /** Services with other databases may be asked about the same topic, and must not answer. */
  #ownToken(properties: Properties | undefined): string | undefined {
    const [storeId, token] = properties?.[own.halfRow]?.split(' ') ?? [];
    return storeId === this.#store.id ? token : undefined;
  }

  async #conclude(prepared: readonly Prepared[], outcome: 'commit' | 'rollback' | 'unknown'): Promise<void> {
    if (outcome === 'unknown') return;
    using limit = deadline(settlePatience, tooLate);
    if (outcome === 'rollback') {
      await Promise.allSettled(prepared.map(async ({ half }) => half?.rollback(limit.signal)));
      return;
    }
    const tokens = { confirmed: [] as string[], unconfirmed: [] as string[], failed: [] as string[] };
    const committing = prepared.map(async ({ token, half }) => {
      const answer = await half?.commit(limit.signal).catch(() => undefined);
      tokens[answer ?? 'failed'].push(token);
    });
    await Promise.all(committing);
    const { halves } = this.#store;
    if (tokens.confirmed.length > 0) await halves.remove(tokens.confirmed);
    // If such a commit was lost the broker will ask, and must still find the row.
    if (tokens.unconfirmed.length > 0) await halves.markSent(tokens.unconfirmed);
    if (tokens.failed.length > 0) await halves.promote(tokens.failed).then(this.#onPromoted);
  }

  #inBackground(prepared: readonly Prepared[], work: () => Promise<void>): void {
    void detached(() => this.#runtime.work.track(work))
      .catch(ignore)
      .then(() => prepared.forEach(({ token }) => this.#inHand.delete(token)));
  }
}

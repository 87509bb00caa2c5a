import { randomUUIDv7 } from 'node:crypto';
import { addAbortListener } from 'node:events';
import type { Topic } from '../api/index.ts';
import { Membership } from '../consume/membership.ts';
import { own, sendersProperties, sentAt } from '../own-properties.ts';
import { deadLetters, keeperGroup } from '../own-topics.ts';
import { abortable, type IncomingRecord, RedomqError } from '../ports/index.ts';
import { sum } from '../produce/lag.ts';
import { Outgoing } from '../produce/outgoing.ts';
import { defaultSendTimeout } from '../produce/sender.ts';
import type { Runtime } from '../runtime.ts';
import type { Link } from '../supervise/supervisor.ts';
import { groupSpec, type TopicAccess } from '../supervise/topic-access.ts';
import { ignore, pause } from '../util/time.ts';
import { ShelfReader } from './shelf-reader.ts';

/** How long a scan waits for its turn, or for records that the broker says are there. */
const patience = 30_000;
/** How long it waits for records before it asks whether there still are any. */
const recountInterval = 1000;

const keeper = groupSpec(keeperGroup, 'earliest');

export interface Scan {
  /** How many records a reading needs at most; unset for a scan that changes something. */
  readonly reads?: number;
  /** Asked about the oldest record: `false` ends the scan with nothing changed. */
  begins?(oldest: IncomingRecord): boolean;
  judge(record: IncomingRecord): 'keep' | 'remove' | 'redrive';
}

/**
 * One group's dead letters: whatever the keeper group has not acknowledged. Brokers only acknowledge a prefix, so to
 * remove some, a scan writes those that stay anew behind the others, for the keeper alone, before it acknowledges them.
 * A crash can therefore repeat a dead letter but not lose one.
 */
export class Shelf {
  readonly #runtime: Runtime;
  readonly #source: Topic<unknown, unknown>;
  readonly #group: string;
  readonly #topic: Topic<Uint8Array>;

  constructor(runtime: Runtime, source: Topic<unknown, unknown>, group: string) {
    this.#runtime = runtime;
    this.#source = source;
    this.#group = group;
    this.#topic = deadLetters(source, group);
  }

  /** Shows `judge` the dead letters that were there when it began, oldest first. */
  async scan(scan: Scan, link: Link, signal: AbortSignal): Promise<void> {
    const { connection } = link;
    const { name } = this.#topic;
    if ((await connection.findTopics([name], signal)).length === 0) return;
    const access = this.#runtime.topics.accessTo(this.#topic);
    // Kafka forgets a group that has long had no member, and a trim would then not spare what it holds.
    await (await access.open(signal)).handle.ensureGroup(keeper, signal);
    const end = performance.now() + patience;
    while (!(await this.#tryScan(scan, access, link, signal))) {
      signal.throwIfAborted();
      if (performance.now() > end) {
        const message = `Another process is working on the dead letters in ${name}. Try again later.`;
        throw new RedomqError('GROUP_ACTIVE', message);
      }
      await pause(100 + Math.random() * 400, signal);
    }
    if (scan.reads === undefined) await connection.admin?.trim(name, signal).catch(ignore);
  }

  /** Returns false, having judged nothing, if another scan was in the way. */
  async #tryScan(scan: Scan, access: TopicAccess, link: Link, signal: AbortSignal): Promise<boolean> {
    const { admin, capabilities } = link.connection;
    if (admin && (await admin.members(access.spec.name, keeperGroup, signal)).length > 0) return false;
    let count = await this.#count(link, signal);
    if (count === 0) return true;

    const reader = new ShelfReader();
    const member = { source: `dead letters ${this.#source.name}/${this.#group}`, assign: reader.assign.bind(reader) };
    const membership = new Membership(access, keeper, this.#runtime.reporter, member);
    using _ = addAbortListener(signal, () => reader.lost());
    try {
      await abortable(membership.join(), signal);
      if (!(await this.#awaitRecords(reader, link, signal))) return !admin;
      // A scan that began at the same moment may have had its turn since the first count.
      if (!capabilities.lagOmitsDelivered) count = await this.#count(link, signal);
      if (reader.signal.aborted) return false;
      await this.#read(reader, scan, count, link, signal);
      return true;
    } finally {
      reader.lost();
      await membership.leave(AbortSignal.abort());
    }
  }

  async #awaitRecords(reader: ShelfReader, link: Link, signal: AbortSignal): Promise<boolean> {
    for (const end = performance.now() + patience; performance.now() < end && !reader.signal.aborted;) {
      if (await reader.hasRecords(recountInterval)) return true;
      if ((await this.#count(link, signal)) === 0) break;
    }
    return false;
  }

  async #read(reader: ShelfReader, scan: Scan, count: number, link: Link, signal: AbortSignal): Promise<void> {
    const { window, readsAhead } = link.connection.capabilities;
    const needed = Math.min(count, scan.reads ?? Infinity);
    // A broker that delivers no further until something is acknowledged makes even a reading go all the way round.
    const rewrites = scan.reads === undefined || needed > window || !readsAhead;
    const scanId = randomUUIDv7();
    let left = rewrites ? count : needed;
    for (let isFirst = true; left > 0; isFirst = false) {
      const page = await reader.read(left, patience);
      // Where the count is missing or too high, the end is where this scan meets its own writing.
      const ownWriting = page.findIndex(({ properties }) => properties?.[own.scan] === scanId);
      const records = ownWriting < 0 ? page : page.slice(0, ownWriting);
      if (page.length === 0 && count < Infinity) {
        const message = `The broker did not deliver the last ${left} of ${count} dead letters. Try again.`;
        throw new RedomqError('TIMEOUT', message);
      }
      if (records.length === 0 || (isFirst && scan.begins?.(records[0]!) === false)) return;
      left = ownWriting < 0 ? left - records.length : 0;
      const verdicts = records.map((record) => scan.judge(record));
      if (!rewrites) continue;
      const onward = records.flatMap((record, index) =>
        verdicts[index] === 'remove' ? [] : this.#rewrite(record, verdicts[index] === 'keep', scanId),
      );
      await this.#runtime.sender.send(onward, undefined, { timeout: defaultSendTimeout, signal });
      await reader.ack(records.at(-1)!);
    }
  }

  #rewrite(record: IncomingRecord, stays: boolean, scanId: string): Outgoing {
    const { id = randomUUIDv7(), key, body } = record;
    const properties = {
      ...sendersProperties(record.properties, own.tag, own.sequence, ...(stays ? [own.deadLetter] : [])),
      [own.sent]: String(sentAt(record)),
      [own.onlyGroup]: stays ? keeperGroup : this.#group,
      ...(stays && { [own.scan]: scanId }),
    };
    const target = this.#runtime.topics.accessTo(stays ? this.#topic : this.#source);
    return new Outgoing(target, { id, key, timestamp: Date.now(), body, properties });
  }

  /** Without admin calls there is no count. */
  async #count({ connection: { admin } }: Link, signal: AbortSignal): Promise<number> {
    return admin ? sum(await admin.lag(this.#topic.name, keeperGroup, signal)) : Infinity;
  }
}

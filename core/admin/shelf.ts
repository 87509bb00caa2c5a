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
import { groupSpec } from '../supervise/topic-access.ts';
import { ignore, pause } from '../util/time.ts';
import { ShelfReader } from './shelf-reader.ts';

/** How long a scan waits for its turn, or for records that the broker says are there. */
const patience = 30_000;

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
    await access.open(signal);
    const count = await this.#countWhenFree(link, signal);
    if (count === 0) return;

    const reader = new ShelfReader();
    const member = { source: `dead letters ${this.#source.name}/${this.#group}`, assign: reader.assign.bind(reader) };
    const membership = new Membership(access, groupSpec(keeperGroup, 'earliest'), this.#runtime.reporter, member);
    using _ = addAbortListener(signal, () => reader.lost());
    try {
      await abortable(membership.join(), signal);
      await this.#read(reader, scan, count, link, signal);
    } finally {
      reader.lost();
      await membership.leave(AbortSignal.abort());
    }
    if (scan.reads === undefined) await connection.admin?.trim(name, signal).catch(ignore);
  }

  async #read(reader: ShelfReader, scan: Scan, count: number, link: Link, signal: AbortSignal): Promise<void> {
    const { window, readsAhead } = link.connection.capabilities;
    const needed = Math.min(count, scan.reads ?? Infinity);
    // A broker that delivers no further until something is acknowledged makes even a reading go all the way round.
    const rewrites = scan.reads === undefined || needed > window || !readsAhead;
    const began = Date.now();
    const isRewritten = ({ properties, timestamp }: IncomingRecord) =>
      properties?.[own.onlyGroup] === keeperGroup && timestamp >= began;
    let left = rewrites ? count : needed;
    for (let isFirst = true; left > 0; isFirst = false) {
      let records = await reader.read(left, patience);
      if (count === Infinity) {
        // Without a count, the end is where nothing comes, or where this scan meets its own writing.
        records = records.filter((record) => !isRewritten(record));
        if (records.length === 0) return;
      } else if (records.length === 0) {
        throw new RedomqError(
          'TIMEOUT',
          `The broker did not deliver the last ${left} of ${count} dead letters. Try again.`,
        );
      }
      if (isFirst && scan.begins?.(records[0]!) === false) return;
      left -= records.length;
      const verdicts = records.map((record) => scan.judge(record));
      if (!rewrites) continue;
      const onward = records.flatMap((record, index) =>
        verdicts[index] === 'remove' ? [] : this.#rewrite(record, verdicts[index] === 'keep'),
      );
      await this.#runtime.sender.send(onward, undefined, { timeout: defaultSendTimeout, signal });
      await reader.ack(records.at(-1)!);
    }
  }

  #rewrite(record: IncomingRecord, stays: boolean): Outgoing {
    const { id = randomUUIDv7(), key, body } = record;
    const properties = {
      ...sendersProperties(record.properties, own.tag, ...(stays ? [own.deadLetter] : [])),
      [own.sent]: String(sentAt(record)),
      [own.onlyGroup]: stays ? keeperGroup : this.#group,
    };
    const target = this.#runtime.topics.accessTo(stays ? this.#topic : this.#source);
    return new Outgoing(target, { id, key, timestamp: Date.now(), body, properties });
  }

  /** The count is only right while nobody else is scanning. Without admin calls there is none. */
  async #countWhenFree({ connection: { admin } }: Link, signal: AbortSignal): Promise<number> {
    if (!admin) return Infinity;
    const { name } = this.#topic;
    const end = performance.now() + patience;
    while ((await admin.members(name, keeperGroup, signal)).length > 0) {
      if (performance.now() > end)
        throw new RedomqError(
          'GROUP_ACTIVE',
          `Another process is working on the dead letters in ${name}. Try again later.`,
        );
      await pause(100 + Math.random() * 100, signal);
    }
    return sum(await admin.lag(name, keeperGroup, signal));
  }
}

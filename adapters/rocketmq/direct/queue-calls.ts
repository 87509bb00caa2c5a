import { randomUUID } from 'node:crypto';
import { FETCH_MESSAGES, LOCK_MS, POLL_MS, type Queue } from '../transport.ts';
import type { Brokers } from './brokers.ts';
import { decodeStored, type StoredMessage } from './codec.ts';
import { jsonBody } from './frame.ts';
import { Offsets } from './offsets.ts';
import { Status } from './protocol.ts';

export interface Fetched {
  readonly messages: readonly StoredMessage[];
  /** One past the queue's last message. */
  readonly end: number;
}

/** An ordered POP: until its messages are acknowledged or its time is up, the broker gives the queue to nobody else. */
export interface Popped extends Fetched {
  readonly first: number;
  readonly last: number;
  readonly popTime: string;
  /** By `performance.now()`, no later than the lock began. */
  readonly askedAt: number;
}

const FROM_OLDEST = 0;
const ORDERED_REVIVE_QUEUE = 999;
const PULL_WAITS_AND_NAMES_ITS_FILTER = 6;

/** What one reader asks of one queue. */
export class QueueCalls {
  readonly offsets: Offsets;
  readonly #brokers: Brokers;
  readonly #broker: string;
  readonly #fields: { topic: string; consumerGroup: string; queueId: number };
  /** A POP under the id that holds the lock is let through, and replaces the lock with its own. */
  readonly #attemptId = randomUUID();

  constructor(brokers: Brokers, topic: string, group: string, queue: Queue) {
    this.offsets = new Offsets(brokers, topic, group, queue);
    this.#brokers = brokers;
    this.#broker = queue.broker;
    this.#fields = { topic, consumerGroup: group, queueId: queue.id };
  }

  /** From the group's position. Nothing comes if the queue is empty, locked, or just then busy with another's request. */
  async pop(maxMsgNums: number, pollMs: number): Promise<Popped | undefined> {
    const askedAt = performance.now();
    const reply = await this.#pop(this.#brokers, maxMsgNums, pollMs, LOCK_MS);
    const messages = decodeStored(reply.body);
    if (messages.length === 0) return undefined;
    const last = messages.at(-1)!.offset;
    const end = last + 1 + Number(reply.fields.restNum);
    return { messages, end, first: messages[0]!.offset, last, popTime: reply.fields.popTime!, askedAt };
  }

  /** Swaps this reader's lock, if it has one, for one that ends at once. Tells whether the broker let it through. */
  async giveBack(through = this.#brokers): Promise<boolean> {
    return (await this.#pop(through, 1, 0, 1)).code === Status.ok;
  }

  /** Moves the group past all these messages and unlocks the queue. The broker ignores it once the lock is replaced. */
  async ack({ messages, first, last, popTime }: Popped): Promise<void> {
    const bits = Buffer.alloc(((last - first) >> 3) + 1);
    for (const { offset } of messages) bits[(offset - first) >> 3]! |= 1 << ((offset - first) & 7);
    const { consumerGroup: c, topic: t, queueId: q } = this.#fields;
    const ack = { c, t, q, r: '0', so: first, rq: ORDERED_REVIVE_QUEUE, pt: +popTime, it: LOCK_MS };
    const body = jsonBody({ brokerName: this.#broker, acks: [{ ...ack, b: bits.toString('base64') }] });
    await this.#brokers.request(this.#broker, 'ack', {}, { body });
  }

  /** Reads without regard to locks or the group's position. `'moved'`: the queue no longer goes on from there. */
  async pull(queueOffset: number): Promise<Fetched | 'moved'> {
    const fields = {
      ...this.#fields,
      queueOffset,
      maxMsgNums: FETCH_MESSAGES,
      sysFlag: PULL_WAITS_AND_NAMES_ITS_FILTER,
      commitOffset: 0,
      suspendTimeoutMillis: POLL_MS,
      subscription: '*',
      expressionType: 'TAG',
      subVersion: 0,
    };
    const expect = [Status.nothingToPull, Status.pullAgain, Status.offsetMoved];
    // The broker looks for expired pulls only every five seconds.
    const reply = await this.#brokers.request(this.#broker, 'pull', fields, { expect, pollMs: 2 * POLL_MS });
    // The queue's index still lists messages that the log has dropped, so asking again would give the same answer.
    if (reply.code === Status.pullAgain && +reply.fields.nextBeginOffset! > queueOffset) return 'moved';
    if (reply.code !== Status.offsetMoved) return { messages: decodeStored(reply.body), end: +reply.fields.maxOffset! };
    // The broker tells of an operator's reset once, and leaves it to the reader to store.
    if (reply.remark === 'OFFSET_RESET') await this.offsets.moveTo(+reply.fields.nextBeginOffset!);
    return 'moved';
  }

  #pop(brokers: Brokers, maxMsgNums: number, pollMs: number, invisibleTime: number) {
    const fields = {
      ...this.#fields,
      maxMsgNums,
      invisibleTime,
      pollTime: pollMs,
      // The broker puts in its own time, so that the two clocks need not agree.
      bornTime: 0,
      initMode: FROM_OLDEST,
      order: true,
      attemptId: this.#attemptId,
    };
    return brokers.request(this.#broker, 'pop', fields, { expect: [Status.nothingToPop], pollMs });
  }
}

import { setTimeout as sleep } from 'node:timers/promises';
import { brokersOf, type Queue, type Route } from '../transport.ts';
import type { Brokers } from './brokers.ts';
import { parseBody } from './frame.ts';
import { Status } from './protocol.ts';

/** One group's position in one queue, and that queue's bounds. */
export class Offsets {
  readonly #brokers: Brokers;
  readonly #broker: string;
  readonly #fields: { topic: string; consumerGroup: string; queueId: number };

  constructor(brokers: Brokers, topic: string, group: string, queue: Queue) {
    this.#brokers = brokers;
    this.#broker = queue.broker;
    this.#fields = { topic, consumerGroup: group, queueId: queue.id };
  }

  /** The first message that the group has not acknowledged, unless it was never given a start. */
  async position(): Promise<number | undefined> {
    const fields = { ...this.#fields, setZeroIfNotFound: false };
    const reply = await this.#brokers.request(this.#broker, 'groupOffset', fields, { expect: [Status.notFound] });
    return reply.code === Status.ok ? Number(reply.fields.offset) : undefined;
  }

  /** False if the broker ignored it, as it does from an operator's reset until the next read. */
  async moveTo(commitOffset: number): Promise<boolean> {
    const reply = await this.#brokers.request(this.#broker, 'setGroupOffset', { ...this.#fields, commitOffset });
    return !reply.remark.includes('previously reset');
  }

  /** Like `moveTo`, but it also overrides a reset. */
  async seek(offset: number): Promise<void> {
    if (await this.moveTo(offset)) return;
    const { topic, consumerGroup: group, queueId } = this.#fields;
    await this.#brokers.request(this.#broker, 'resetOffset', {
      topic,
      group,
      queueId,
      offset,
      timestamp: 0,
      isForce: true,
    });
  }

  start(): Promise<number> {
    return this.#bound('startOffset');
  }

  /** One past the last message. */
  end(): Promise<number> {
    return this.#bound('endOffset');
  }

  /** The first message that was stored at or after this time, or else the end. */
  at(time: number): Promise<number> {
    return this.#bound('offsetAt', { timestamp: Math.ceil(time) });
  }

  async #bound(name: 'startOffset' | 'endOffset' | 'offsetAt', fields = {}): Promise<number> {
    const reply = await this.#brokers.request(this.#broker, name, { ...this.#fields, ...fields });
    return Math.max(0, Number(reply.fields.offset));
  }
}

/** A send resolves once it is in the log, a moment before its queue counts it. This waits out that moment. */
export async function awaitDispatch(brokers: Brokers, route: Route): Promise<void> {
  const catchUp = async (broker: string) => {
    for (let target: number | undefined; ; await sleep(1)) {
      const { table } = parseBody<{ table: Record<string, string> }>(await brokers.request(broker, 'brokerStatus', {}));
      const written = Number(table.commitLogMaxOffset);
      target ??= written;
      if (!(written - Number(table.dispatchBehindBytes) < target)) return;
    }
  };
  await Promise.all(brokersOf(route).map(catchUp));
}

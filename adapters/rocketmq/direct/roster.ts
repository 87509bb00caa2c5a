import { RedomqError } from '../../../core/ports/index.ts';
import type { Queue } from '../transport.ts';
import type { Brokers } from './brokers.ts';
import { jsonBody, parseBody } from './frame.ts';
import { Offsets } from './offsets.ts';
import { Status } from './protocol.ts';

/** Format 1 of the division. Other members, such as those behind the proxy, take whatever queue is free. */
const PREFIX = 'redomq-1@';

/** One member's view of who should read which queue. */
export class Roster {
  readonly #brokers: Brokers;
  readonly #topic: string;
  readonly #group: string;
  readonly #id: string;
  /** By queue, where the group stood at the last look, if messages were waiting. */
  readonly #waitingAt = new Map<string, number | undefined>();

  constructor(brokers: Brokers, topic: string, group: string, id: string) {
    this.#brokers = brokers;
    this.#topic = topic;
    this.#group = group;
    this.#id = PREFIX + id;
  }

  /** Registers with a broker, and tells which of the partitions there are this member's. */
  async share(broker: string): Promise<(partition: number) => boolean> {
    const subscription = { topic: this.#topic, subString: '*', expressionType: 'TAG', subVersion: 0 };
    const consumer = {
      groupName: this.#group,
      consumeType: 'CONSUME_POP',
      messageModel: 'CLUSTERING',
      consumeFromWhere: 'CONSUME_FROM_FIRST_OFFSET',
      subscriptionDataSet: [subscription],
    };
    const body = jsonBody({ clientID: this.#id, consumerDataSet: [consumer] });
    await this.#brokers.request(broker, 'heartbeat', {}, { body });
    // A group without members is a system error to the broker, and it ignores the heartbeat of a group that it lacks.
    const fields = { consumerGroup: this.#group };
    const reply = await this.#brokers.request(broker, 'members', fields, { expect: [Status.systemError] });
    const listed = reply.code === Status.ok ? parseBody<{ consumerIdList: string[] }>(reply).consumerIdList : [];
    if (!listed.includes(this.#id)) {
      throw new RedomqError(
        'GROUP_NOT_FOUND',
        `RocketMQ's broker "${broker}" has no group "${this.#group}". Create it.`,
      );
    }
    const members = listed.filter((id) => id.startsWith(PREFIX)).sort();
    return (partition) => members[partition % members.length] === this.#id;
  }

  /** A frozen member stays listed for two minutes. This notices a queue that has not moved since the last call. */
  async isStalled(queue: Queue): Promise<boolean> {
    const offsets = new Offsets(this.#brokers, this.#topic, this.#group, queue);
    const [position = 0, end] = await Promise.all([offsets.position(), offsets.end()]);
    const key = `${queue.broker}:${queue.id}`;
    const before = this.#waitingAt.get(key);
    this.#waitingAt.set(key, position < end ? position : undefined);
    return before === position;
  }
}

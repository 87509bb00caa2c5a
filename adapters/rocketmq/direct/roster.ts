import { type Member, RedomqError } from '../../../core/ports/index.ts';
import { brokersOf, type Queue, type Route } from '../transport.ts';
import type { Brokers } from './brokers.ts';
import { jsonBody, parseBody } from './frame.ts';
import { Offsets } from './offsets.ts';
import { Status } from './protocol.ts';

/** Format 1 of the division. Other members, such as those behind the proxy, take whatever queue is free. */
const PREFIX = 'redomq-1@';

/** All of a group's members, with the partitions of those that take part in the division. */
export async function describeMembers(brokers: Brokers, route: Route, group: string): Promise<Member[]> {
  const lists = new Map(
    await Promise.all(
      brokersOf(route).map(async (broker) => [broker, await listMembers(brokers, broker, group)] as const),
    ),
  );
  const owners = route.queues.map(({ broker }, partition) => ownerOf(partition, lists.get(broker)!));
  return [...new Set([...lists.values()].flat())].map((id) => ({
    id,
    partitions: id.startsWith(PREFIX) ? [...owners.keys().filter((partition) => owners[partition] === id)] : undefined,
  }));
}

async function listMembers(brokers: Brokers, broker: string, consumerGroup: string): Promise<string[]> {
  // A group without members is a system error to the broker.
  const reply = await brokers.request(broker, 'members', { consumerGroup }, { expect: [Status.systemError] });
  return reply.code === Status.ok ? parseBody<{ consumerIdList: string[] }>(reply).consumerIdList.sort() : [];
}

function ownerOf(partition: number, listed: readonly string[]): string | undefined {
  const members = listed.filter((id) => id.startsWith(PREFIX));
  return members[partition % members.length];
}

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
    const listed = await listMembers(this.#brokers, broker, this.#group);
    // The broker ignores the heartbeat of a group that it lacks.
    if (!listed.includes(this.#id)) {
      throw new RedomqError(
        'GROUP_NOT_FOUND',
        `RocketMQ's broker "${broker}" has no group "${this.#group}". Create it.`,
      );
    }
    return (partition) => ownerOf(partition, listed) === this.#id;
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

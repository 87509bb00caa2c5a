import { randomUUID } from 'node:crypto';
import type { Control } from './control.ts';
import { refuser, scratchQueue, type QueueSet } from './names.ts';

export interface Shape {
  readonly partitions: number;
  readonly copies: number;
}

const TEN_YEARS = 10 * 365 * 24 * 60 * 60 * 1000;

export const queueArguments = (copies: number) => ({
  'x-queue-type': 'quorum',
  'x-quorum-initial-group-size': copies,
  'x-single-active-consumer': true,
  // The default, 20, drops messages in silence, and -1 requeues them at the back.
  'x-delivery-limit': 2 ** 31 - 1,
  // The default, 30 minutes, closes the channel of a slow or paused member.
  'x-consumer-timeout': TEN_YEARS,
  // Under a policy that limits the length, the default drops the oldest message.
  'x-overflow': 'reject-publish',
});

function eachPartition<T>(partitions: number, work: (partition: number) => Promise<T>): Promise<T[]> {
  return Promise.all(Array.from({ length: partitions }, (_, partition) => work(partition)));
}

/** Builds and removes the exchange and queues of a group. Every step may be repeated, or raced by another process. */
export class QueueSets {
  readonly #control: Control;

  constructor(control: Control) {
    this.#control = control;
  }

  async build(set: QueueSet, { partitions, copies }: Shape): Promise<void> {
    const control = this.#control;
    const options = { arguments: queueArguments(copies) };
    await Promise.all([
      this.#buildExchange(set),
      eachPartition(partitions, (p) => control.call((channel) => channel.assertQueue(set.queue(p), options))),
    ]);
    await this.#secureFreshQueues(copies);
    await eachPartition(partitions, (p) =>
      control.call((channel) => channel.bindQueue(set.queue(p), set.exchange, String(p))),
    );
    // Last, so that the group starts in all its partitions at once.
    await control.call((channel) => channel.bindExchange(set.exchange, set.topicExchange, ''));
  }

  /**
   * The broker confirms a message that any one queue took. So each group routes by an exchange of its own, which passes
   * what it has no queue for to one that refuses everything: the sender then gets a nack.
   */
  #buildExchange(set: QueueSet): Promise<void> {
    const full = { 'x-queue-type': 'classic', 'x-max-length': 0, 'x-overflow': 'reject-publish' };
    return this.#control.call(async (channel) => {
      await channel.assertExchange(refuser, 'fanout', { internal: true });
      await channel.assertQueue(refuser, { arguments: full });
      await channel.bindQueue(refuser, refuser, '');
      await channel.assertExchange(set.exchange, 'direct', { alternateExchange: refuser });
    });
  }

  /**
   * A node keeps the names of its newest quorum queues in a write cache for up to a second, and if it is killed by then
   * it discards those queues' confirmed messages. Declaring one more queue writes the cache out. That one soon expires.
   */
  async #secureFreshQueues(copies: number): Promise<void> {
    const expiring = { 'x-queue-type': 'quorum', 'x-quorum-initial-group-size': copies, 'x-expires': 5000 };
    await this.#control.call((channel) => channel.assertQueue(scratchQueue(randomUUID()), { arguments: expiring }));
  }

  /** The name of a part that is missing, if one is. */
  async missingPart(set: QueueSet, partitions: number): Promise<string | undefined> {
    if (!(await this.#control.hasExchange(set.exchange))) return set.exchange;
    const present = await eachPartition(partitions, (p) => this.#control.hasQueue(set.queue(p)));
    return present.includes(false) ? set.queue(present.indexOf(false)) : undefined;
  }

  /** How many messages wait in each queue, leaving out those delivered, and its active consumers: one at most. */
  inspect(set: QueueSet, partitions: number): Promise<{ messageCount: number; consumerCount: number }[]> {
    return eachPartition(partitions, (p) => this.#control.call((channel) => channel.checkQueue(set.queue(p))));
  }

  async purge(set: QueueSet, partitions: number): Promise<void> {
    await eachPartition(partitions, (p) => this.#control.call((channel) => channel.purgeQueue(set.queue(p))));
  }

  async drop(set: QueueSet, partitions: number): Promise<void> {
    // First, so that no send is refused for the queues' absence.
    await this.#control.deleteExchanges(set.exchange);
    await eachPartition(partitions, (p) => this.#control.call((channel) => channel.deleteQueue(set.queue(p))));
  }
}

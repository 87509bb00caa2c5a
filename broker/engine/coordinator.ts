import type { RedomqError } from '../../core/ports/index.ts';
import type { Partition } from '../state/partition.ts';
import type { Group, Topic } from '../state/topic.ts';
import type { Storage } from '../storage.ts';
import { balance } from './balance.ts';
import { Feed } from './feed.ts';
import type { Member } from './member.ts';

/** The members of one group. A partition has one lease at most, which is drained before the partition moves. */
export class Coordinator {
  readonly #storage: Storage;
  readonly #topic: Topic;
  readonly #group: Group;
  readonly #members = new Set<Member>();
  // These three are by partition.
  #owners: (Member | undefined)[] = [];
  readonly #feeds = new Map<number, Feed>();
  /** Ahead of the group's position while an ack is being stored. A lease that began before it might be trimmed away. */
  readonly #finished = new Map<number, number>();

  constructor(storage: Storage, topic: Topic, group: Group) {
    this.#storage = storage;
    this.#topic = topic;
    this.#group = group;
  }

  join(member: Member): void {
    this.#members.add(member);
    this.rebalance();
  }

  leave(member: Member): void {
    if (!this.#members.delete(member)) return;
    for (const feed of this.#feeds.values()) if (feed.member === member) this.#release(feed);
    this.rebalance();
  }

  /** Sends all members away; with an error, unless they have asked for it. */
  dissolve(error?: RedomqError): void {
    const members = [...this.#members];
    const feeds = [...this.#feeds.values()];
    this.#members.clear();
    this.#owners = [];
    for (const feed of feeds) this.#release(feed);
    if (!error) return;
    for (const feed of feeds) feed.lose();
    for (const member of members) member.failed(error);
  }

  wake(partition: number): void {
    this.#feeds.get(partition)?.wake();
  }

  rebalance(): void {
    const { partitions } = this.#topic;
    this.#owners = balance(
      partitions.map(({ index }) => this.#owners[index]),
      [...this.#members],
    );
    for (const partition of partitions) this.#moveToOwner(partition);
  }

  #moveToOwner(partition: Partition): void {
    const owner = this.#owners[partition.index];
    const feed = this.#feeds.get(partition.index);
    if (!feed) {
      if (owner) this.#lease(partition, owner);
    } else if (feed.member !== owner && feed.isOpen) {
      void this.#handOver(partition, feed);
    }
  }

  async #handOver(partition: Partition, feed: Feed): Promise<void> {
    await feed.drain();
    if (this.#feeds.get(partition.index) !== feed) return;
    this.#release(feed);
    this.#moveToOwner(partition);
  }

  #lease(partition: Partition, member: Member): void {
    const { index, topic } = partition;
    const feed = new Feed(member, {
      partition,
      read: this.#storage.reader(partition),
      from: Math.max(this.#group.positions[index]!, this.#finished.get(index) ?? 0),
      ack: (next) => {
        this.#finished.set(index, Math.max(next, this.#finished.get(index) ?? 0));
        return this.#storage.commit([{ op: 'ack', topic, partition: index, group: this.#group.id, next }]);
      },
    });
    this.#feeds.set(index, feed);
    feed.start();
  }

  #release(feed: Feed): void {
    feed.end();
    this.#feeds.delete(feed.partition);
  }
}

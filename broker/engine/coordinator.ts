import { RedomqError, toRedomqError, type Member as MemberInfo } from '../../core/ports/index.ts';
import type { Partition } from '../state/partition.ts';
import type { Group, Topic } from '../state/topic.ts';
import type { Storage } from '../storage.ts';
import { balance } from './balance.ts';
import { Feed } from './feed.ts';
import type { Member } from './member.ts';
import { offsetOf, type SeekTarget } from './seek.ts';

/** The members of one group. A partition has one lease at most, which is drained before the partition moves. */
export class Coordinator {
  readonly #storage: Storage;
  readonly #topic: Topic;
  readonly #group: Group;
  /** Each with its id. */
  readonly #members = new Map<Member, string>();
  #joins = 0;
  #isSeeking = false;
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

  members(): MemberInfo[] {
    const feeds = [...this.#feeds.values()].sort((a, b) => a.partition - b.partition);
    return Array.from(this.#members, ([member, id]) => ({
      id,
      partitions: feeds.filter((feed) => feed.member === member).map(({ partition }) => partition),
    }));
  }

  async seek(target: SeekTarget): Promise<void> {
    this.#refuseWhileSeeking();
    if (this.#members.size > 0) {
      throw new RedomqError('BROKER_REFUSED', `Group "${this.#group.name}" has members. Close them, then move it.`);
    }
    this.#isSeeking = true;
    try {
      const { id: topic, partitions } = this.#topic;
      const positions = await Array.fromAsync(partitions, (partition) => offsetOf(target, partition, this.#storage));
      await this.#storage.commit([{ op: 'seek', topic, group: this.#group.id, positions }]);
      this.#finished.clear();
    } catch (thrown) {
      throw toRedomqError(thrown, 'DISK_FAILED', `Cannot move group "${this.#group.name}"`);
    } finally {
      this.#isSeeking = false;
    }
  }

  join(member: Member): void {
    this.#refuseWhileSeeking();
    this.#members.set(member, `member-${++this.#joins}`);
    this.rebalance();
  }

  leave(member: Member): void {
    if (!this.#members.delete(member)) return;
    for (const feed of this.#feeds.values()) if (feed.member === member) this.#release(feed);
    this.rebalance();
  }

  /** Sends all members away; with an error, unless they have asked for it. */
  dissolve(error?: RedomqError): void {
    const members = [...this.#members.keys()];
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
      [...this.#members.keys()],
    );
    for (const partition of partitions) this.#moveToOwner(partition);
  }

  #refuseWhileSeeking(): void {
    if (!this.#isSeeking) return;
    throw new RedomqError('BROKER_UNAVAILABLE', `Group "${this.#group.name}" is being moved. Try again in a moment.`);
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

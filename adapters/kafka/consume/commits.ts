import { check, is } from '../errors.ts';
import { commitOffsets } from '../offsets.ts';
import { leaseLost, type PartitionLease } from './lease.ts';
import type { Session } from './session.ts';

interface Committing {
  /** The rebalance that is under way. */
  round(): Promise<void> | undefined;
  failed(error: unknown): void;
}

/** A member's commits: one request at a time, for all the partitions that asked meanwhile. */
export class Commits {
  readonly #session: Session;
  readonly #topic: string;
  readonly #signal: AbortSignal;
  readonly #member: Committing;
  #next: { readonly offsets: Map<PartitionLease, number>; readonly sent: Promise<Set<PartitionLease>> } | undefined;
  #last: Promise<unknown> = Promise.resolve();

  constructor(session: Session, topic: string, signal: AbortSignal, member: Committing) {
    this.#session = session;
    this.#topic = topic;
    this.#signal = signal;
    this.#member = member;
  }

  async commit(lease: PartitionLease, offset: number): Promise<void> {
    if (!this.#next) {
      const offsets = new Map<PartitionLease, number>();
      const sent = this.#last.then(() => {
        this.#next = undefined;
        return this.#send(offsets);
      });
      this.#next = { offsets, sent };
      this.#last = sent.catch(() => {});
    }
    this.#next.offsets.set(lease, offset);
    if (!(await this.#next.sent).has(lease)) throw leaseLost(lease.partition);
  }

  /**
   * Kafka lets any member of the current generation commit any partition. So a lease that is over is left out here, and
   * one that ends while the request travels has a new owner only in a later generation, when Kafka refuses it.
   */
  async #send(offsets: Map<PartitionLease, number>): Promise<Set<PartitionLease>> {
    for (;;) {
      const live = [...offsets].filter(([lease]) => lease.state !== 'over');
      if (live.length === 0) return new Set();
      const { committer, link } = this.#session;
      const byPartition = new Map(live.map(([{ partition }, offset]) => [partition, offset]));
      const errorCode = await commitOffsets(link, committer, this.#topic, byPartition, this.#signal).catch(
        (error: unknown) => {
          // It may still land, on top of a later one. Only a new generation rules that out.
          this.#member.failed(error);
          throw error;
        },
      );
      const round = this.#member.round();
      const overtaken =
        round !== undefined || committer.groupGenerationId !== this.#session.committer.groupGenerationId;
      if (!overtaken || !is(errorCode, 'ILLEGAL_GENERATION', 'REBALANCE_IN_PROGRESS')) {
        check({ errorCode }, `commit the offsets of group "${committer.groupId}"`);
        return new Set(live.map(([lease]) => lease));
      }
      await round;
    }
  }
}

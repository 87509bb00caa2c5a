import { type OpenStore, type Outbox, toRedomqError } from '../ports/index.ts';
import type { Runtime } from '../runtime.ts';
import type { Link } from '../supervise/supervisor.ts';
import { Bell } from '../util/bell.ts';
import { deadline, ignore, pause, recoveryDelay, settledOrAborted, sharedController } from '../util/time.ts';
import { Blocks } from './blocks.ts';
import { Forwarder } from './forwarder.ts';
import { ShardLeases } from './shard-leases.ts';

/** Only the backstop: a commit wakes the relay. */
const pollInterval = 250;
/** While a commit is expected that nothing will announce. */
const eagerPoll = { interval: 10, duration: 500 };
/** How long closing goes on relaying. What is left is safe in the outbox. */
const lastPassTime = 3000;

/** Sends the rows of this process's shards to the broker, and removes them. */
export class Relay {
  readonly blocks: Blocks;
  readonly leases: ShardLeases;
  readonly #runtime: Runtime;
  readonly #outbox: Outbox;
  readonly #destination: string;
  readonly #bell = new Bell();
  readonly #closing = sharedController();
  readonly #leasing: Promise<void>;
  readonly #relaying: Promise<void>;
  readonly #forwarder: Forwarder;
  #eagerUntil = 0;
  #isStopped = false;
  #lastLink: Link | undefined;

  constructor(runtime: Runtime, store: OpenStore, destination: string) {
    this.#runtime = runtime;
    this.#outbox = store.outbox;
    this.#destination = destination;
    this.blocks = new Blocks(runtime.reporter);
    this.#forwarder = new Forwarder(runtime, this.blocks, () => this.wake());
    this.leases = new ShardLeases(store.outbox, destination);
    this.#leasing = this.#keepLeases();
    this.#relaying = this.#keepRelaying();
  }

  wake(): void {
    this.#bell.ring();
  }

  expectCommit(): void {
    const wasEager = performance.now() < this.#eagerUntil;
    this.#eagerUntil = performance.now() + eagerPoll.duration;
    if (!wasEager) this.wake();
  }

  /** Makes a last pass, so that a short-lived process sends what it committed, and hands its shards on. */
  async close(limit: AbortSignal): Promise<void> {
    this.#closing.abort();
    this.wake();
    using lastPass = deadline(lastPassTime, 'The relay is closing.');
    if (this.#runtime.supervisor.link)
      await settledOrAborted(this.#relaying, AbortSignal.any([limit, lastPass.signal]));
    this.#isStopped = true;
    await settledOrAborted(
      this.#leasing.then(() => this.leases.leave()),
      limit,
    );
  }

  async #keepLeases(): Promise<void> {
    const { supervisor } = this.#runtime;
    const closing = this.#closing.signal;
    while (!closing.aborted) {
      const interval = await this.#attempt(this.leases, async () => {
        // Another process may be able to reach the broker.
        if (!supervisor.link) return this.leases.leave().then(() => pollInterval);
        const before = this.leases.shards;
        const untilNext = await this.leases.beat();
        if (this.leases.shards !== before) this.wake();
        return untilNext;
      });
      await pause(interval ?? 500, closing);
    }
  }

  async #keepRelaying(): Promise<void> {
    const closing = this.#closing.signal;
    let failures = 0;
    let rest = pollInterval;
    while (!closing.aborted) {
      await this.#bell.wait(performance.now() < this.#eagerUntil ? eagerPoll.interval : rest);
      if (closing.aborted) break;
      const began = performance.now();
      const succeeded = await this.#attempt(this, () => this.#pass().then(() => true));
      // Every pass has to step over the rows that are blocked, which may be many.
      rest =
        this.blocks.rows.length > 0
          ? Math.min(Math.max(pollInterval, 50 * (performance.now() - began)), 2000)
          : pollInterval;
      failures = succeeded ? 0 : failures + 1;
      if (failures > 0) await pause(recoveryDelay(failures), closing);
    }
    await this.#leasing;
    await this.#pass().catch(ignore);
    while (this.#forwarder.straggling && !this.#isStopped) {
      await this.#forwarder.straggling;
      await this.#pass().catch(ignore);
    }
  }

  async #attempt<T>(owner: object, work: () => Promise<T>): Promise<T | undefined> {
    const { reporter } = this.#runtime;
    try {
      const result = await work();
      reporter.recovered(owner);
      return result;
    } catch (error) {
      if (!this.#isStopped)
        reporter.failing(owner, 'relay', toRedomqError(error, 'STORE_UNAVAILABLE', 'The relay failed'));
      return undefined;
    }
  }

  /** Reads the next page and removes the last while this one is sent. A page is sent only once the last has settled. */
  async #pass(): Promise<void> {
    if (this.#isStopped) return;
    this.#forwarder.concludeStragglers();
    await this.#removeSent();
    await this.leases.releaseSurplus();
    const { shards } = this.leases;
    const { link } = this.#runtime.supervisor;
    if (!link) return;
    // A relay that is left without shards has nothing blocked either.
    if (link !== this.#lastLink || shards.length === 0) this.blocks.expire();
    this.#lastLink = link;

    const { changes } = this.blocks;
    const pages = this.#outbox
      .sweep({ destination: this.#destination, shards, ...this.blocks.beginPass() })
      [Symbol.asyncIterator]();
    let reading = pages.next();
    let removing = Promise.resolve();
    try {
      for (let page = await reading; !page.done; page = await reading) {
        // After a refusal a new pass is quicker, since it leaves out the rows behind it.
        if (this.#isStopped || this.leases.shards !== shards || this.blocks.changes !== changes) return this.wake();
        (reading = pages.next()).catch(ignore);
        await this.#forwarder.forward(page.value);
        await removing;
        (removing = this.#removeSent()).catch(ignore);
      }
      await removing;
      this.blocks.completePass();
    } finally {
      await Promise.allSettled([reading, removing]);
      await pages.return?.();
    }
  }

  async #removeSent(): Promise<void> {
    const { sent } = this.#forwarder;
    const { length } = sent;
    if (length === 0 || this.#runtime.isClosed) return;
    await this.#outbox.remove(this.#destination, sent.slice());
    sent.splice(0, length);
  }
}

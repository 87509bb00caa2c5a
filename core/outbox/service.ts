import { detached } from '../ambient.ts';
import type { OutboxControl, OutboxStatus } from '../api/index.ts';
import { count, destinationName, parseOptions } from '../options.ts';
import { type OpenStore, type OutboxRow, outboxShards } from '../ports/index.ts';
import { Sender } from '../produce/sender.ts';
import type { Runtime } from '../runtime.ts';
import { dispose } from '../supervise/supervisor.ts';
import { settledOrAborted, sharedController } from '../util/time.ts';
import { Announcer } from './announcer.ts';
import { HalfMessageFlow } from './half-messages.ts';
import { halfExpiryInterval, promoteAbandonedHalves, pruneInbox, repeat, reportUnrelayed } from './housekeeping.ts';
import { Relay } from './relay.ts';
import { outboxRoute } from './route.ts';
import { StoredSends } from './stored-sends.ts';

export interface OutboxSettings {
  readonly destination: string;
  readonly outbox: 'transactions' | 'always';
  readonly relay: boolean;
  readonly refreshInterval: number;
}

/** Wires up all that a client does because it has a store. */
export class OutboxService<Db, Handle> implements OutboxControl {
  readonly destination: string;
  readonly medium: StoredSends<Db, Handle>;
  readonly #store: OpenStore<Db, Handle>;
  readonly #relay: Relay | undefined;
  readonly #announcer: Announcer | undefined;
  readonly #closing = sharedController();
  readonly #loops: Promise<void>[] = [];

  constructor(runtime: Runtime, store: OpenStore<Db, Handle>, settings: OutboxSettings) {
    const { destination } = settings;
    const { signal } = this.#closing;
    const { notifications } = store.outbox;
    const announcer = notifications && new Announcer(notifications, destination);
    const relay = settings.relay ? detached(() => new Relay(runtime, store, destination)) : undefined;
    const halves = new HalfMessageFlow(runtime, store, destination, () => this.#wakeAll());
    this.destination = destination;
    this.#store = store;
    this.#announcer = announcer;
    this.#relay = relay;
    this.medium = new StoredSends(store, destination, halves, {
      committed: (rows) => this.#wakeOwners(rows),
      expectCommit: () => relay?.expectCommit(),
    });
    if (settings.outbox === 'always') {
      const write = this.medium.write.bind(this.medium);
      runtime.outlet = new Sender(runtime.sender.buffer, runtime.reporter, (topic) => outboxRoute(topic, write));
    }

    const start = (loop: () => Promise<void>) => void this.#loops.push(detached(loop));
    const every = (interval: number, chore: () => Promise<void>) =>
      start(() => repeat(chore, interval, runtime.reporter, signal));
    runtime.topics.onDeclared = (topic) => topic.spec.halfMessages && start(() => halves.answerChecks(topic, signal));
    every(settings.refreshInterval, () => reportUnrelayed(store, relay && destination, runtime.reporter));
    every(settings.refreshInterval, () => pruneInbox(store, signal));
    if (!relay) return;
    every(halfExpiryInterval, () => promoteAbandonedHalves(store, destination, () => this.#wakeAll()));
    if (announcer) start(() => announcer.listen(() => relay.wake(), signal));
  }

  async status(): Promise<OutboxStatus> {
    return { backlogs: await this.#store.outbox.backlogs(1_000_000), blocked: this.#relay?.blocks.rows ?? [] };
  }

  async reassign(from: string, to = this.destination): Promise<number> {
    for (const name of [from, to]) parseOptions('outbox.reassign()', destinationName, name);
    const moved = from === to ? 0 : await this.#store.outbox.reassign(from, to);
    this.#wakeAll();
    return moved;
  }

  async discard(rowId: number): Promise<boolean> {
    const removed = await this.#store.outbox.remove(this.destination, [parseOptions('outbox.discard()', count, rowId)]);
    this.#relay?.blocks.expire();
    this.#wakeAll();
    return removed > 0;
  }

  async close(limit: AbortSignal): Promise<void> {
    this.#closing.abort();
    await this.#relay?.close(limit);
    await settledOrAborted(Promise.all([...this.#loops, this.#announcer?.idle]), limit);
    await settledOrAborted(dispose(this.#store), limit);
  }

  #wakeOwners(rows: readonly OutboxRow[]): void {
    if (rows.length === 0) return;
    const own = this.#relay?.leases.shards ?? [];
    const isOwn = ({ keyHash }: OutboxRow) => own.includes(keyHash % outboxShards);
    if (rows.some(isOwn)) this.#relay?.wake();
    if (!rows.every(isOwn)) this.#announcer?.announce();
  }

  #wakeAll(): void {
    this.#relay?.wake();
    this.#announcer?.announce();
  }
}

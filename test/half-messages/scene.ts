import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { rocketmq } from '../../adapters/rocketmq/index.ts';
import { halfState } from '../../adapters/sql/dialects/common.ts';
import { type Client, connect, type Message, topic } from '../../index.ts';
import { type Setup, Site, until } from '../stores/tools/site.ts';
import { type Point, Taps } from './taps.ts';

export type Transport = 'direct' | 'proxy';

/** One case's tables and TRANSACTION topic. Whoever opens the topic gets a share of its check-backs, so this does not. */
export class Scene extends Site {
  readonly orders = topic<number>(`${this.prefix}orders`, { halfMessages: true, partitions: 2, groups: ['g'] });
  readonly transport: Transport;
  readonly #clientUrl: string;
  /** Knows the topic only by its name. */
  #operator!: Client;

  static async open(database: Setup, rocketMqUrl: string, transport: Transport): Promise<Scene> {
    await using untilReady = new AsyncDisposableStack();
    const scene = untilReady.use(new Scene(database, rocketMqUrl, transport));
    await scene.createUserTables();
    await using creator = await scene.#withoutStore();
    await creator.admin.createTopic(scene.orders);
    scene.#operator = scene.use(await scene.#withoutStore());
    scene.use({ [Symbol.asyncDispose]: () => scene.#operator.admin.deleteTopic(scene.orders.name) });
    untilReady.move();
    return scene;
  }

  constructor(database: Setup, url: string, transport: Transport) {
    super({ ...database, broker: { url, driver: rocketmq } });
    const address = new URL(url);
    if (transport === 'proxy') address.searchParams.delete('namesrv');
    this.#clientUrl = address.href;
    this.transport = transport;
  }

  /** A client on the transport under test. Without a relay, only a half message can deliver. */
  async service({ relay = false, taps = new Taps(), store = this.store(), declares = true } = {}) {
    const drivers = { rocketmq: taps.driver };
    const mq = await this.connect({ url: this.#clientUrl, drivers, store: taps.store(store), relay });
    if (declares) mq.producer(this.orders);
    if (declares && !taps.isDown) await until('the topic is open', () => taps.isAnswering);
    const order = (n: number, id: string) =>
      mq.transaction(async (tx) => {
        await this.effect(tx.db, n);
        await tx.send(this.orders, n, { id, key: 'k' });
      });
    return { mq, taps, order };
  }

  /** Has another process order 1, with the id `one`, and die on the way. */
  async kill(point: Point): Promise<void> {
    const { kind, url, prefix, orders } = this;
    const VICTIM = JSON.stringify({ kind, url, prefix, brokerUrl: this.#clientUrl, name: orders.name, point });
    const child = spawn(process.execPath, [join(import.meta.dirname, 'victim.ts')], {
      env: { ...process.env, VICTIM, NODE_COMPILE_CACHE: join(tmpdir(), 'node-compile-cache') },
      stdio: 'inherit',
      timeout: 90_000,
    });
    expect(await once(child, 'exit')).toEqual([null, 'SIGKILL']);
  }

  /** How many messages a consumer could get now, copies included. */
  async visible(): Promise<number> {
    return (await this.#operator.admin.lag(this.orders.name, 'g')).total;
  }

  /** Every copy that the topic holds, by body, read once `count` ids have come. Call it last. */
  async delivered(count: number): Promise<Message<number>[]> {
    const messages: Message<number>[] = [];
    await using reader = await this.#withoutStore();
    await reader.consume(this.orders, { group: 'g' }, (message) => void messages.push(message));
    await until(`${count} messages arrive`, () => new Set(messages.map(({ id }) => id)).size >= count);
    await until('the topic is read', async () => (await this.visible()) === 0);
    return messages.sort((a, b) => a.body - b.body);
  }

  /** The proxy confirms no commit, so its rows stay for a day, marked as sent. */
  async noRowsLeft(): Promise<void> {
    const kept = this.transport === 'proxy' ? ` WHERE state <> ${halfState.sent}` : '';
    await until('no row is left', async () => (await this.count(`halves${kept}`)) + (await this.count('outbox')) === 0);
  }

  // Jest refuses a dynamic import once any concurrent test has ended and no other has begun, so the driver is given.
  #withoutStore(): Promise<Client> {
    return connect({ url: this.brokerUrl, drivers: { rocketmq } });
  }
}

/** One body for each id: a check-back that crosses a commit makes a copy. */
export function bodiesOf(messages: readonly Message<number>[]): number[] {
  return [...new Map(messages.map(({ id, body }) => [id, body])).values()];
}

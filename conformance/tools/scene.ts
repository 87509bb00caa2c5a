import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, type Admin, type Connection, type Driver } from '../../core/ports/index.ts';
import { connect, topic, type ConnectOptions, type Topic, type TopicOptions } from '../../index.ts';
import { sizes, type Harness, type Size, type Target } from '../harness.ts';
import { neverAborted, openConnection, through, type Backend } from './backend.ts';
import { lent } from './lent.ts';
import { provisioned } from './provisioned.ts';
import { Session, type Until } from './session.ts';
import { Tap } from './tap.ts';

const POLL_INTERVAL = 10;

/** One run of one case: its names, its clients, and their removal afterwards. */
export class Scene implements AsyncDisposable {
  readonly harness: Harness;
  readonly backend: Backend;
  readonly target: Target;
  readonly size: Size;
  readonly patience: number;
  readonly signal = neverAborted();
  readonly #prefix: string;
  readonly #sessions: Session[] = [];
  readonly #topics = new Set<string>();
  readonly #gates: (() => void)[] = [];
  #operator: Promise<Connection> | undefined;

  static async play(harness: Harness, backend: Backend, prefix: string, run: (scene: Scene) => unknown) {
    await using scene = new Scene(harness, backend, await harness.create(), prefix);
    await run(scene);
  }

  private constructor(harness: Harness, backend: Backend, target: Target, prefix: string) {
    this.harness = harness;
    this.backend = backend;
    this.target = target;
    this.size = harness.size ?? sizes.short;
    this.patience = harness.patience ?? 45_000;
    this.#prefix = prefix;
  }

  /** A name that no other case has. */
  name(suffix = `t${this.#topics.size}`): string {
    const name = `${this.#prefix}-${suffix}`;
    this.#topics.add(name);
    return name;
  }

  /** A new topic, by default of one partition. */
  topic<T = unknown, Input = T>(options: TopicOptions<T, Input> = {}, name = this.name()): Topic<T, Input> {
    return topic<T, Input>(name, { partitions: 1, ...options });
  }

  /** Has a topic that was made elsewhere removed with the scene's own. */
  adopt<Named extends { readonly name: string }>(named: Named): Named {
    this.#topics.add(named.name);
    return named;
  }

  /** The target's driver, made such that several clients reach the same topics on every backend. */
  get driver(): Driver {
    const { driver, provisionUrl } = this.target;
    const operator = () => this.operator();
    if (provisionUrl !== undefined) return provisioned(driver, operator);
    return this.backend.capabilities.shared ? driver : lent(driver, operator);
  }

  connect(options?: ConnectOptions): Promise<Session> {
    return this.connectThrough(this.driver, options);
  }

  async connectThrough(driver: Driver, options?: ConnectOptions): Promise<Session> {
    const tap = new Tap(driver);
    const session = new Session(await connect({ ...through(this.target.url, tap), ...options }), tap, this.until);
    this.#sessions.push(session);
    return session;
  }

  /** A connection of the scene's own, for doing things behind the clients' backs. */
  operator(): Promise<Connection> {
    const { url, provisionUrl = url, driver } = this.target;
    return (this.#operator ??= openConnection(provisionUrl, driver));
  }

  /** For cases that need `admin`. */
  async admin(): Promise<Admin> {
    return (await this.operator()).admin!;
  }

  /** Something for a listener to wait at. It opens when the case ends, at the latest. */
  gate(): { readonly opened: Promise<void>; readonly open: () => void } {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.#gates.push(resolve);
    return { opened: promise, open: resolve };
  }

  readonly until: Until = async (what, condition) => {
    const deadline = performance.now() + this.patience;
    while (!(await condition())) {
      if (performance.now() > deadline) {
        const errors = new Set(this.#sessions.flatMap((session) => session.errors.map(messageOf)));
        throw new Error([`Waited ${this.patience} ms in vain for ${what}.`, ...errors].join('\nA client reported: '));
      }
      await sleep(POLL_INTERVAL);
    }
  };

  /** Settles like `work`, but fails the case if that hangs. */
  async within<T>(what: string, work: Promise<T>): Promise<T> {
    let settled = false;
    const settle = () => (settled = true);
    work.then(settle, settle);
    await this.until(what, () => settled);
    return work;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await using cleanup = new AsyncDisposableStack();
    cleanup.defer(async () => this.target[Symbol.asyncDispose]?.());
    cleanup.defer(() => this.#removeTopics());
    for (const open of this.#gates) open();
    await this.within(
      'the clients to close',
      Promise.all(this.#sessions.map(({ mq }) => mq.close({ timeout: 2_000 }))),
    );
  }

  async #removeTopics(): Promise<void> {
    const opened = this.#sessions.flatMap(({ tap }) => tap.opened.map(({ name }) => name));
    const names = new Set([...this.#topics, ...opened]);
    if (names.size === 0 && !this.#operator) return;
    await using operator = await this.operator();
    for (const name of names) {
      await operator.admin?.deleteTopic(name, this.signal).catch((error: { code?: string }) => {
        if (error.code !== 'TOPIC_NOT_FOUND') throw error;
      });
    }
  }
}

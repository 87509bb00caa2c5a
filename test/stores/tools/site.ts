import { fork } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { on, once } from 'node:events';
import { mkdtempDisposableSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { SqlStoreOptions } from '../../../adapters/sql/options.ts';
import type { OwnedServer } from '../../../conformance/launcher/server.ts';
import type { Driver, OpenStore, Store } from '../../../core/ports/index.ts';
import { type Client, connect, type ConnectOptions, type RedomqError, topic } from '../../../index.ts';
import type { Role } from './child.ts';
import { type Kind, type Pool, pools, query } from './databases.ts';
import { proxyTo } from './proxy.ts';

/** A database and a broker to run the cases on. */
export interface Setup {
  readonly kind: Kind;
  /** SQLite has none: each case gets a file. */
  readonly url?: string;
  /** Whether a pooler stands in front of the database. */
  readonly pooler?: boolean;
  /** Starts a server of this kind that a case may kill. */
  readonly ownServer?: () => Promise<{ url: string } & Pick<OwnedServer, 'kill' | 'restart'> & AsyncDisposable>;
  /** In place of the database's own binding. */
  readonly store?: (pool: Pool, options: SqlStoreOptions) => Store<any, any>;
  /** Default: `file:` in a new folder. */
  readonly broker?: { readonly url: string; readonly driver: Driver };
}

export interface Case {
  readonly name: string;
  /** Default: all. */
  readonly only?: (setup: Setup) => unknown;
  /** Worth running on each broker, since it puts a fault between database and broker. */
  readonly onEveryBroker?: boolean;
  run(site: Site): Promise<unknown>;
}

export const onServers = ({ kind }: Setup) => kind !== 'sqlite';
export const onlyOn = (wanted: Kind) => (setup: Setup) => setup.kind === wanted;

export async function until(what: string, holds: () => unknown, patience = 45_000): Promise<void> {
  for (const deadline = performance.now() + patience; !(await holds()); await sleep(20)) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting until ${what}`);
  }
}

const tables = 'schema outbox joined joins locks halves inbox relays leases effects counters children'.split(' ');

/** One case's tables, topics and folder. All that is made through it ends with it, the last first. */
export class Site implements AsyncDisposable {
  readonly setup: Setup;
  readonly kind: Kind;
  readonly prefix = `t${randomBytes(6).toString('hex')}_`;
  /** A table of the user's, of one number `n`. */
  readonly effects = `${this.prefix}effects`;
  /** Another, of two rows with `id` 1 and 2, and `n` 0. */
  readonly counters = `${this.prefix}counters`;
  readonly topic = topic<any>(`${this.prefix}topic`, { partitions: 2, groups: ['g'] });
  readonly brokerUrl: string;
  /** What the clients' `error` events have told. */
  readonly errors: RedomqError[] = [];
  readonly #stack = new AsyncDisposableStack();
  url: string;
  #admin: Pool | undefined;

  constructor(setup: Setup) {
    const folder = this.use(mkdtempDisposableSync(join(tmpdir(), 'redomq-stores-'))).path;
    this.setup = setup;
    this.kind = setup.kind;
    this.url = setup.url ?? join(folder, 'app.db');
    this.brokerUrl = setup.broker?.url ?? `file:${join(folder, 'broker')}`;
    if (setup.url) this.#stack.defer(() => this.#dropTables(setup.url!));
  }

  use<T extends AsyncDisposable | Disposable>(resource: T): T {
    return this.#stack.use(resource);
  }

  pool({ url = this.url, size = 6, options = {} } = {}): Pool {
    return this.use(pools[this.kind](url, size, options));
  }

  store(options: SqlStoreOptions = {}, pool = this.pool()): Store<any, any> {
    const all = { prefix: this.prefix, ...options };
    return this.setup.store?.(pool, all) ?? pool.store(all);
  }

  async open(options?: SqlStoreOptions, pool?: Pool): Promise<OpenStore<any, any>> {
    return this.use(await this.store(options, pool).open());
  }

  async connect(options: ConnectOptions<any, any> = {}): Promise<Client<any, any>> {
    const mq = this.use(await connect({ url: this.brokerUrl, ...options, store: options.store ?? this.store() }));
    return mq.on('error', (error) => this.errors.push(error));
  }

  async proxy() {
    return this.use(await proxyTo(this.url));
  }

  /** On a connection of its own, so it sees only what is committed. */
  query(text: string): Promise<any[]> {
    this.#admin ??= this.pool({ size: 2, options: this.kind === 'sqlite' ? { timeout: 10_000 } : {} });
    if (this.kind === 'postgres' && this.#admin.native.listenerCount('error') === 0) {
      this.#admin.native.on('error', () => {});
    }
    return query(this.#admin.native, text);
  }

  async count(table: string): Promise<number> {
    return Number((await this.query(`SELECT count(*) AS n FROM ${this.prefix}${table}`))[0].n);
  }

  async createUserTables(): Promise<void> {
    // Lets the test read while a transaction commits.
    if (this.kind === 'sqlite') await this.query('PRAGMA journal_mode = WAL');
    await this.query(`CREATE TABLE ${this.effects} (n integer NOT NULL)`);
    await this.query(`CREATE TABLE ${this.counters} (id integer PRIMARY KEY, n integer NOT NULL)`);
    await this.query(`INSERT INTO ${this.counters} VALUES (1, 0), (2, 0)`);
  }

  effect(db: unknown, n: number): Promise<unknown> {
    return query(db, `INSERT INTO ${this.effects} VALUES (${n})`);
  }

  async committedEffects(): Promise<number[]> {
    return (await this.query(`SELECT n FROM ${this.effects} ORDER BY n`)).map(({ n }) => Number(n));
  }

  /** Runs one of `child.ts`'s roles in a process of its own. */
  spawn(role: Role, extra: object = {}) {
    const { kind, url, prefix, brokerUrl } = this;
    const script = fileURLToPath(new URL('child.ts', import.meta.url));
    // Stripping the types is most of a start.
    const env = { ...process.env, NODE_COMPILE_CACHE: join(tmpdir(), 'node-compile-cache') };
    const child = fork(script, [role], { env, execArgv: [], stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
    const exited = once(child, 'exit');
    const messages = on(child, 'message', { close: ['disconnect'] });
    child.send({ kind, url, prefix, brokerUrl, ...extra });
    const kill = async () => {
      child.kill('SIGKILL');
      await exited;
    };
    return this.use({
      kill,
      tell: () => child.send('go'),
      async next(): Promise<any> {
        const { done, value } = await messages.next();
        if (done) throw new Error(`The ${role} process ended early`);
        return value[0];
      },
      [Symbol.asyncDispose]: kill,
    });
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#stack.disposeAsync();
  }

  async #dropTables(url: string): Promise<void> {
    await using pool = pools[this.kind](url, 1);
    await query(pool.native, `DROP TABLE IF EXISTS ${tables.map((name) => this.prefix + name).join(', ')}`);
    if (this.kind === 'postgres')
      await query(pool.native, `DROP ROUTINE IF EXISTS ${this.prefix}at_commit, ${this.prefix}send`);
  }
}

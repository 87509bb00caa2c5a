import { detached } from '../ambient.ts';
import {
  abortable,
  abortError,
  type BrokerUrl,
  type Capabilities,
  type Connection,
  type Driver,
  RedomqError,
  toRedomqError,
} from '../ports/index.ts';
import type { Reporter } from '../reporter.ts';
import { deadline, ignore, pause, recoveryDelay, sharedController } from '../util/time.ts';

/** One connection, and a signal that aborts just before it is disposed of. */
export interface Link {
  readonly connection: Connection;
  readonly signal: AbortSignal;
}

/** The one place that connects, reconnects and disconnects. */
export class Supervisor {
  /** Of the latest connection, so known through an outage too. */
  capabilities: Capabilities | undefined;
  /** Why there is no connection. */
  outage: RedomqError | undefined;
  readonly #driver: Driver;
  readonly #url: BrokerUrl;
  readonly #connectTimeout: number;
  readonly #reporter: Reporter;
  readonly #closing = sharedController();
  #link: Link | undefined;
  #linked = Promise.withResolvers<void>();
  #supervising: Promise<void> | undefined;

  constructor(driver: Driver, url: BrokerUrl, connectTimeout: number, reporter: Reporter) {
    this.#driver = driver;
    this.#url = url;
    this.#connectTimeout = connectTimeout;
    this.#reporter = reporter;
  }

  get link(): Link | undefined {
    return this.#link;
  }

  /** Makes the first attempt, whose failure is the caller's unless it may start during an outage. */
  async start({ duringOutage }: { duringOutage: boolean }): Promise<void> {
    const connection = await detached(() => this.#connect()).catch((error: RedomqError) => {
      if (!duringOutage || !error.retryable) throw error;
      // Nobody can listen yet, so the event is left to the next attempt.
      this.#reporter.degraded(this, 'connection', (this.outage = error));
      return undefined;
    });
    this.#supervising = detached(() => this.#supervise(connection));
  }

  /** Waits through an outage. */
  async whenLinked(signal: AbortSignal): Promise<Link> {
    while (!this.#link) {
      if (this.#closing.signal.aborted) throw abortError(this.#closing.signal);
      await abortable(this.#linked.promise, signal);
    }
    return this.#link;
  }

  async close(): Promise<void> {
    this.#closing.abort(new RedomqError('CLOSED', 'The client is closed.'));
    this.#linked.resolve();
    await this.#supervising;
    this.#reporter.recovered(this);
  }

  async #supervise(first: Connection | undefined): Promise<void> {
    const closing = this.#closing.signal;
    let connection = first;
    for (let failures = 1; ; failures++) {
      if (connection) {
        const since = performance.now();
        await this.#use(connection);
        // A connection that fails as soon as it is made must not reset the back-off.
        if (performance.now() - since > 1000) failures = 1;
      }
      await pause(recoveryDelay(failures), closing);
      if (closing.aborted) return;
      connection = await this.#connect().catch((error: RedomqError) => this.#down(error));
    }
  }

  async #use(connection: Connection): Promise<void> {
    const ended = sharedController();
    this.#link = { connection, signal: ended.signal };
    this.capabilities = connection.capabilities;
    this.outage = undefined;
    this.#reporter.recovered(this);
    this.#linked.resolve();

    const error = await abortable(connection.failed, this.#closing.signal).catch((closed: RedomqError) => closed);
    this.#link = undefined;
    this.#linked = Promise.withResolvers();
    ended.abort(error);
    this.#down(error);
    await dispose(connection);
  }

  async #connect(): Promise<Connection> {
    const { display } = this.#url;
    using limit = deadline(
      this.#connectTimeout,
      `${display} did not answer within ${this.#connectTimeout} ms. Check the host, the port and that the broker is up.`,
    );
    const signal = AbortSignal.any([limit.signal, this.#closing.signal]);
    const attempt = Promise.try(() => this.#driver.connect(this.#url, signal));
    try {
      return await abortable(attempt, signal);
    } catch (error) {
      // It may yet succeed, and nothing may come to life after it was given up.
      attempt.then(dispose, ignore);
      throw toRedomqError(error, 'UNREACHABLE', `Cannot connect to ${display}`);
    }
  }

  #down(error: RedomqError): undefined {
    this.outage = error;
    if (!this.#closing.signal.aborted) this.#reporter.failing(this, 'connection', error);
  }
}

/** Whatever goes wrong in letting go of something, there is nothing left to do about it. */
export async function dispose(resource: AsyncDisposable): Promise<void> {
  await Promise.try(() => resource[Symbol.asyncDispose]()).catch(ignore);
}

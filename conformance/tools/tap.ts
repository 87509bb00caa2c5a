import { abortable, RedomqError } from '../../core/ports/index.ts';
import type { AppendFailures, BrokerUrl, Connection, Driver } from '../../core/ports/index.ts';
import type { IncomingRecord, OutgoingRecord, TopicHandle, TopicSpec } from '../../core/ports/index.ts';
import { overridingConnection, overridingHandle } from './overriding.ts';
import { TappedSink, type Deliveries } from './tapped-sink.ts';

export interface Append {
  readonly topic: string;
  readonly records: readonly OutgoingRecord[];
}

/** Sits between one client and the real driver: it records what passes, and injects faults that need no broker's help. */
export class Tap implements Driver, Deliveries {
  readonly parameters: Driver['parameters'];
  readonly opened: TopicSpec[] = [];
  readonly appends: Append[] = [];
  readonly delivered: IncomingRecord[] = [];
  readonly acked: (string | undefined)[] = [];
  readonly subscriptions = new Set<TappedSink>();
  /** Attempts to connect, refused ones included. */
  connects = 0;
  ignoresPause = false;

  /** Stands in for the driver's `append`, which is `pass`. */
  onAppend = (_: Append, pass: () => Promise<AppendFailures>): Promise<AppendFailures> => pass();
  onAck: Deliveries['onAck'] = (_, pass) => pass();
  beforeOpen: (spec: TopicSpec) => unknown = () => {};
  beforeSubscribe = (): unknown => undefined;
  rewrite = (record: IncomingRecord): IncomingRecord => record;

  readonly #driver: Driver;
  #failure = Promise.withResolvers<RedomqError>();
  #down = false;

  constructor(driver: Driver) {
    this.#driver = driver;
    this.parameters = driver.parameters;
  }

  /** Every record that was appended, resends included. */
  get sent(): OutgoingRecord[] {
    return this.appends.flatMap(({ records }) => records);
  }

  /** Keeps appends from the broker until the returned function is called. */
  holdAppends(): () => void {
    const { promise, resolve } = Promise.withResolvers<void>();
    this.onAppend = (_, pass) => promise.then(pass);
    return resolve;
  }

  /** Fails the connection. The next one works. */
  cut(): void {
    this.#failure.resolve(new RedomqError('CONNECTION_LOST', 'The connection was cut on purpose.'));
  }

  /** Fails the connection, and all others until the returned function is called. */
  takeDown(): () => void {
    this.#down = true;
    this.cut();
    return () => void (this.#down = false);
  }

  loseLeases(): void {
    for (const sink of this.subscriptions) sink.sever(new RedomqError('LEASE_LOST', 'The lease was taken on purpose.'));
  }

  async connect(url: BrokerUrl, signal: AbortSignal): Promise<Connection> {
    this.connects++;
    if (this.#down) throw new RedomqError('UNREACHABLE', 'The broker is down on purpose.');
    const { promise: cut } = (this.#failure = Promise.withResolvers());
    const connection = await this.#driver.connect(url, signal);
    const disposed = Promise.withResolvers<never>();
    disposed.promise.catch(() => {});
    // A driver's calls settle when their signal aborts or the connection goes, and so must those that a case holds up.
    const held = <T>(work: T | Promise<T>, until: AbortSignal) =>
      abortable(Promise.race([work, disposed.promise]), until);
    return overridingConnection(connection, {
      failed: Promise.race([connection.failed, cut]),
      openTopic: async (spec, opening) => {
        this.opened.push(spec);
        await held(this.beforeOpen(spec), opening);
        return this.#watch(spec.name, await connection.openTopic(spec, opening), held);
      },
      async [Symbol.asyncDispose]() {
        await connection[Symbol.asyncDispose]();
        disposed.reject(new RedomqError('CONNECTION_LOST', 'The connection was closed.'));
      },
    });
  }

  #watch(topic: string, handle: TopicHandle, held: <T>(work: T | Promise<T>, until: AbortSignal) => Promise<T>) {
    return overridingHandle(handle, {
      append: async (records, signal) => {
        const append = { topic, records: [...records] };
        this.appends.push(append);
        const pass = async () => {
          signal.throwIfAborted();
          return handle.append(records, signal);
        };
        return held(this.onAppend(append, pass), signal);
      },
      subscribe: async (group, core, signal) => {
        await held(this.beforeSubscribe(), signal);
        const sink = new TappedSink(core, this);
        const subscription = await handle.subscribe(group, sink, signal);
        this.subscriptions.add(sink);
        return {
          [Symbol.asyncDispose]: async () => {
            this.subscriptions.delete(sink);
            await subscription[Symbol.asyncDispose]();
          },
        };
      },
    });
  }
}

/** What `append` resolves to when the broker has failed every record alike. */
export function allFailed({ records }: Append, error: RedomqError): AppendFailures {
  return new Map(records.map((_, index) => [index, { error, stored: error.stored ?? 'no' }]));
}

import type { Driver } from '../core/ports/index.ts';

/** What the suite is told about a backend. What the backend can do, it asks the driver. */
export interface Harness {
  /** Called once for each case. Cases may share a broker, since they never share a name. */
  create(): Target | Promise<Target>;
  /** Begins every topic's name. Default: a new one for each run. */
  readonly prefix?: string;
  /** Where the broker's own client puts these keys among 8 partitions, if it has a convention. */
  readonly keyPlacement?: Readonly<Record<string, number>>;
  /** The broker's own client, if it has one. */
  readonly native?: NativeClient;
  /** The size of the long cases. Default: `sizes.short`. */
  readonly size?: Size;
  /** How long a case waits for any one thing. Default 45,000 ms. */
  readonly patience?: number;
}

export interface Target extends Partial<AsyncDisposable> {
  readonly url: string;
  readonly driver: Driver;
  /** For a scheme that is not built in: the URL of a module whose default export is the driver, for child processes. */
  readonly driverModule?: string;
  /** Where `url` can create nothing: another URL of the same broker, through which topics and groups are made. */
  readonly provisionUrl?: string;
}

/** Works on a topic of one partition that redomq has made, and leaves nothing open. */
export interface NativeClient {
  send(topic: string, message: NativeMessage): Promise<void>;
  /** The first message of the topic's only group. */
  receive(topic: string, group: string): Promise<NativeMessage>;
}

export interface NativeMessage {
  readonly key: string;
  readonly body: string;
  readonly properties: Readonly<Record<string, string>>;
}

export interface Size {
  /** How long a client is watched while it has nothing to do, in milliseconds. */
  readonly idle: number;
  /** How many times a client connects and closes. */
  readonly cycles: number;
}

export const sizes = {
  short: { idle: 8_000, cycles: 15 },
  full: { idle: 60_000, cycles: 1_000 },
} as const satisfies Record<string, Size>;

/** One case, for any runner. Cases are independent, so several may run at once, unless one says `alone`. */
export interface Case {
  readonly name: string;
  /** Why this backend cannot run it. */
  readonly skip?: string;
  /** It measures time, so no other case should run beside it. */
  readonly alone?: boolean;
  /** Rejects if the backend breaks the contract. */
  run(): Promise<void>;
}

// pg's types by shape, so that a program without pg installed still compiles.

/** A `Client`, or a client of a `Pool`. */
export interface PgClient {
  query(config: string | { text: string; types?: unknown }): Promise<unknown>;
  escapeLiteral(text: string): string;
}

export interface PgPoolClient extends PgClient, Emitter {
  release(destroy?: boolean): void;
}

export interface PgPool<Client extends PgPoolClient = PgPoolClient> extends Emitter {
  connect(): Promise<Client>;
  // Without pg's second overload, `Client` would not be inferred from its first.
  connect(callback: never): void;
}

interface Emitter {
  on(event: 'error', listener: () => void): unknown;
  off(event: 'error', listener: () => void): unknown;
}

/** What pg's `Pool` and `Client` also have, but do not all declare. */
export interface PoolInternals {
  readonly options: { readonly max?: number };
  readonly Client: new (options: object) => ClientInternals;
}

export interface ClientInternals extends PgClient {
  readonly processID: number | null;
  /** pg-native has none. */
  readonly connection?: { readonly stream: { destroy(error?: Error): void } };
  connect(): Promise<unknown>;
  end(): Promise<void>;
  on(event: 'error', listener: () => void): unknown;
  on(event: 'notification', listener: (notification: { payload: string }) => void): unknown;
}

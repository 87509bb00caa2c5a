// mysql2's types by shape, so that a program without mysql2 installed still compiles.

/** A connection of `mysql2/promise`. */
export interface MysqlConnection {
  query(options: { sql: string }): Promise<unknown>;
}

export interface MysqlPoolConnection extends MysqlConnection {
  release(): void;
  destroy(): void;
}

export interface MysqlPool<Connection extends MysqlPoolConnection = MysqlPoolConnection> {
  getConnection(): Promise<Connection>;
}

/** The same from `mysql2` itself, whose methods take callbacks. */
export interface WithCallbacks<Promised> {
  promise(): Promised;
}

/** What a promise connection also has, but does not declare. */
export interface ConnectionInternals {
  readonly connection: {
    readonly stream: { destroy(error?: Error): void };
    on(event: 'error', listener: () => void): unknown;
    off(event: 'error', listener: () => void): unknown;
  };
}

/** What a promise pool also has. A namespace of a pool cluster has not. */
export interface PoolInternals {
  readonly pool?: { readonly config: { readonly connectionLimit?: number } };
}

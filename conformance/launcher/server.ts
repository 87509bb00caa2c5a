interface AnyServer extends AsyncDisposable {
  readonly url: string;
  /** Ends the server and removes its data, if the launcher started it. */
  stop(): Promise<void>;
}

/** One that was already running. No fault is ever injected into it. */
export interface ExternalServer extends AnyServer {
  readonly owned: false;
}

export interface OwnedServer extends AnyServer {
  readonly owned: true;
  readonly logFile: string;
  /** kill -9 of all its processes. The data is kept. */
  kill(): Promise<void>;
  /** Starts it again with the same ports and data, after `kill()` if it still runs. Resolves once it serves. */
  restart(): Promise<void>;
  /** SIGSTOP: connections stay open and nothing answers. */
  freeze(): Promise<void>;
  thaw(): Promise<void>;
}

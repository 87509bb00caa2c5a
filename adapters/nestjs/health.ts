import type { Client, ErrorCode } from '../../index.ts';

/** In the form that Terminus takes. */
export interface RedomqStatus {
  readonly status: 'up' | 'degraded' | 'down';
  readonly connected: boolean;
  readonly bufferedBytes: number;
  /** Without the errors' messages, which name hosts: health pages are often public. */
  readonly problems: readonly { readonly source: string; readonly code: ErrorCode; readonly since: number }[];
}

/** Provided by `RedomqModule`. */
export class RedomqHealthIndicator {
  readonly #mq: Pick<Client, 'health'>;

  constructor(mq: Pick<Client, 'health'>) {
    this.#mq = mq;
  }

  /** `down` when closed or without a connection, `degraded` while there is any other problem. Does no I/O. */
  check<Key extends string = 'redomq'>(key = 'redomq' as Key): Record<Key, RedomqStatus> {
    const { status, connected, bufferedBytes, problems } = this.#mq.health();
    const result: RedomqStatus = {
      status: status === 'closed' || !connected ? 'down' : status === 'ok' ? 'up' : 'degraded',
      connected,
      bufferedBytes,
      problems: problems.map(({ source, error, since }) => ({ source, code: error.code, since })),
    };
    return { [key]: result } as Record<Key, RedomqStatus>;
  }
}

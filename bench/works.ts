export type Work = { readonly title: string; readonly once?: boolean } & (
  | { readonly role: 'send'; readonly callers: number; readonly batch?: number }
  | { readonly role: 'consume'; readonly listenerMs?: number }
  | { readonly role: 'trickle'; readonly perSecond: number }
);

/** What is done, whoever does it. A work marked `once` is long, and runs for one round. */
export const works = {
  send: { title: '256 callers, each awaiting one send', role: 'send', callers: 256 },
  batch: { title: '4 callers, each awaiting a batch of 1,000', role: 'send', callers: 4, batch: 1_000 },
  lone: { title: 'one send at a time', role: 'send', callers: 1 },
  consume: { title: 'consume a backlog', role: 'consume' },
  ordered: { title: 'key order with a 5 ms listener', role: 'consume', listenerMs: 5 },
  backlog: { title: 'a backlog of a million', role: 'consume', once: true },
  sending: { title: '256 callers, with one feature in use', role: 'send', callers: 256 },
  consuming: { title: 'consume a backlog, with one feature in use', role: 'consume' },
  transact: { title: 'transactions on 16 connections, relay off', role: 'send', callers: 16 },
  drain: { title: 'relay a backlog', role: 'consume' },
  latency: { title: 'from commit to listener, at 100 a second', role: 'trickle', perSecond: 100 },
} as const satisfies Record<string, Work>;

export type WorkName = keyof typeof works;

import type { Harness } from './harness.ts';
import type { Backend } from './tools/backend.ts';
import type { Scene } from './tools/scene.ts';

/** What a case may need of a backend, and what is said when it is missing. Nothing else skips a case. */
const needs = {
  shared: { met: ({ capabilities }) => capabilities.shared, lack: 'one client at a time can reach this backend' },
  durable: {
    met: ({ capabilities }) => capabilities.shared || capabilities.history,
    lack: 'this backend is neither shared nor keeps history, so nothing outlives a client',
  },
  readsAhead: {
    met: ({ capabilities }) => capabilities.readsAhead,
    lack: 'this backend delivers no later records while one is unacknowledged',
  },
  admin: { met: ({ administers }) => administers, lack: 'this connection cannot administer its broker' },
  history: { met: ({ capabilities }) => capabilities.history, lack: 'this backend keeps no history' },
  hosts: { met: ({ address }) => address.hosts.length > 0, lack: 'the URL names no host' },
  credentials: { met: ({ address }) => address.password !== undefined, lack: 'the URL has no password' },
  native: { met: (_, { native }) => native !== undefined, lack: 'the harness declares no native client' },
  keyPlacement: {
    met: (_, { keyPlacement }) => keyPlacement !== undefined,
    lack: 'the harness declares no native placement of keys',
  },
} satisfies Record<string, { met(backend: Backend, harness: Harness): boolean; lack: string }>;

/** A case before it is bound to a backend. */
export interface Check {
  readonly name: string;
  readonly needs: readonly (keyof typeof needs)[];
  readonly run: (scene: Scene) => Promise<void> | void;
  readonly alone?: boolean;
}

export function check(name: string, run: Check['run'], ...needed: Check['needs']): Check {
  return { name, needs: needed, run };
}

/** For a case with an upper bound on time, which other cases' work would disturb. */
export function alone(timed: Check): Check {
  return { ...timed, alone: true };
}

export function reasonToSkip({ needs: needed }: Check, backend: Backend, harness: Harness): string | undefined {
  return needed.map((name) => needs[name]).find((need) => !need.met(backend, harness))?.lack;
}

import { AsyncLocalStorage } from 'node:async_hooks';
import type { Isolation } from './ports/index.ts';
import type { Scope } from './transaction/scope.ts';

/** What a client knows of the code that is calling it. */
export interface Ambient {
  /** The consumer whose listener is calling. */
  readonly consumer: object | undefined;
  /** The transaction that a send joins. */
  readonly scope: Scope<unknown> | undefined;
  readonly isolation?: Isolation | undefined;
  /** False once the listeners or the transaction have ended: a timer of theirs inherits this, and may outlive them. */
  isRunning(): boolean;
}

/** Runs a function outside every caller's context, so that the library's loops inherit no transaction and no trace. */
export const detached = AsyncLocalStorage.snapshot();

import type * as Nest from '@nestjs/core';
import { type Client, type CloseOptions, RedomqError } from '../../index.ts';
import { type Listeners, startAll } from '../injection/listeners.ts';
import { discover } from './discover.ts';

/** Holds only the hooks, so that their place in Nest's order is not that of the global module. */
export class RedomqLifeCycleModule {}

/** Nest shuts down by `onModuleDestroy`, `beforeApplicationShutdown`, closing its servers, `onApplicationShutdown`. */
export function lifeCycle(nest: typeof Nest, modules: Nest.ModulesContainer, mq: Client<unknown>, drain: CloseOptions) {
  const own = [...modules.values()].filter(({ metatype }) => metatype === RedomqLifeCycleModule);
  if (own.length > 1) {
    throw new RedomqError('INVALID_OPTION', 'Import RedomqModule.forRoot once, and forFeature in other modules.');
  }
  // Nest starts modules from the farthest to the root, and stops them in reverse. Before the root, listeners start
  // after all that they may use, and the drain comes before any hook that ends a pool, whatever the order of imports.
  own[0]!.distance = -1;

  let listeners: Listeners | undefined;
  return {
    async onApplicationBootstrap() {
      listeners = await startAll(mq, [...discover(nest, modules)]);
    },
    onModuleDestroy: () => listeners?.close(drain),
    // Only now have the HTTP requests ended, and until then they may send.
    onApplicationShutdown: () => mq.close(drain),
  };
}

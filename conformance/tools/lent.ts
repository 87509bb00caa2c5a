import type { Connection, Driver } from '../../core/ports/index.ts';
import { overridingConnection, overridingHandle } from './overriding.ts';

/**
 * Lends one connection to any number of clients, so that a backend which is private to its connection can be cut off
 * and reached again, and can have rivals, like any other. Giving it back ends only the borrower's subscriptions.
 */
export function lent({ parameters }: Driver, owner: () => Promise<Connection>): Driver {
  return {
    parameters,
    async connect() {
      const connection = await owner();
      const subscriptions = new Set<AsyncDisposable>();
      const leave = async (subscription: AsyncDisposable) => {
        if (subscriptions.delete(subscription)) await subscription[Symbol.asyncDispose]();
      };
      let givenBack = false;
      return overridingConnection(connection, {
        async openTopic(spec, opening) {
          const handle = await connection.openTopic(spec, opening);
          return overridingHandle(handle, {
            async subscribe(group, sink, signal) {
              const subscription = await handle.subscribe(group, sink, signal);
              subscriptions.add(subscription);
              if (givenBack) await leave(subscription);
              return { [Symbol.asyncDispose]: () => leave(subscription) };
            },
          });
        },
        async [Symbol.asyncDispose]() {
          givenBack = true;
          await Promise.all([...subscriptions].map(leave));
        },
      });
    },
  };
}

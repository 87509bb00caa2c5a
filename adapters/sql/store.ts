import type { Notifications, Store } from '../../core/ports/index.ts';
import type { Binding } from './binding.ts';
import { Runner } from './database.ts';
import type { Dialect } from './dialect.ts';
import { translate } from './errors.ts';
import { halfRows } from './halves.ts';
import { pruneInbox } from './inbox.ts';
import { leases } from './leases.ts';
import type { Settings } from './options.ts';
import { outboxRows } from './outbox.ts';
import { openDatabase } from './schema.ts';
import { SqlTransactor } from './transactor.ts';

/** The store for any pair of a database and a client library. */
export function sqlStore<Db, Handle>(
  dialect: Dialect,
  binding: Binding<Db, Handle>,
  settings: Settings,
): Store<Db, Handle> {
  return {
    async open(use = {}) {
      using opening = new DisposableStack();
      opening.use(binding.attach?.(use));
      const runner = new Runner(dialect, binding, settings.timeout);
      const database = await openDatabase(runner, settings);
      const notifications = notificationsOf(runner, binding, `${settings.prefix}outbox`);
      const openTokens = new Set<string>();
      const held = opening.move();
      return {
        id: database.id,
        transactor: new SqlTransactor(database, binding, openTokens),
        outbox: { ...outboxRows(database), ...leases(database), notifications },
        halves: halfRows(database, openTokens),
        pruneInbox: (limit) => pruneInbox(database, limit),
        [Symbol.asyncDispose]: async () => held.dispose(),
      };
    },
  };
}

function notificationsOf(runner: Runner, binding: Binding<unknown, never>, channel: string): Notifications | undefined {
  const { dialect } = runner;
  if (!dialect.notify || !binding.listen) return undefined;
  return {
    async notify(destination) {
      await runner.write(dialect.notify!(channel, destination));
    },
    async listen(destination, onNotified, onLost) {
      try {
        return await binding.listen!(channel, (payload) => payload === destination && onNotified(), onLost);
      } catch (error) {
        throw translate(dialect, error);
      }
    },
  };
}

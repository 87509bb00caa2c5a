import { afterAll, test } from '@jest/globals';
import { launch, launchPgBouncer, type ServerName } from '../../conformance/launcher/index.ts';
import { isLeftOut, withServer } from '../conformance/servers.ts';
import { testStore } from './suite.ts';

/** A pooler that stays up while the database behind it is killed. */
async function ownServer() {
  await using starting = new AsyncDisposableStack();
  const database = starting.use(await launch('postgres', { own: true }));
  const { url } = starting.use(await launchPgBouncer(database.url, { settings: { server_login_retry: 1 } }));
  const both = starting.move();
  const stop = () => both.disposeAsync();
  return { url, kill: () => database.kill(), restart: () => database.restart(), [Symbol.asyncDispose]: stop };
}

if (isLeftOut('pgbouncer' as ServerName)) test.skip('pgbouncer is left out by REDOMQ_TEST_WITHOUT', () => {});
else {
  await withServer('postgres', async (database) => {
    // Taking the server's connections in turn makes any session state go astray at once.
    const pooler = await launchPgBouncer(database.url, { settings: { server_round_robin: 1 } });
    afterAll(() => pooler.stop());
    testStore({ kind: 'postgres', url: pooler.url, pooler: true, ownServer });
  });
}

import { test } from '@jest/globals';
import { withServer } from '../conformance/servers.ts';
import type { Setup } from '../stores/tools/site.ts';
import { onDirect, onEveryStore, onPostgres } from './cases.ts';
import { Scene, type Transport } from './scene.ts';

await withServer('rocketmq', async (broker) => {
  function declare(database: Setup, transport: Transport, cases: typeof onPostgres) {
    for (const [name, run] of Object.entries(cases)) {
      test.concurrent(`${database.kind}, ${transport}: ${name}`, async () => {
        await using scene = await Scene.open(database, broker.url, transport);
        await run(scene);
      }, 180_000);
    }
  }

  await withServer('postgres', ({ url }) => {
    declare({ kind: 'postgres', url }, 'proxy', { ...onEveryStore, ...onPostgres });
    declare({ kind: 'postgres', url }, 'direct', { ...onEveryStore, ...onPostgres, ...onDirect });
  });
  await withServer('mysql', ({ url }) => declare({ kind: 'mysql', url }, 'direct', onEveryStore));
  declare({ kind: 'sqlite' }, 'direct', onEveryStore);
});

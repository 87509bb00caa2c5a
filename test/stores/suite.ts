import { test } from '@jest/globals';
import { launch } from '../../conformance/launcher/index.ts';
import type { Driver } from '../../core/ports/index.ts';
import { withServer } from '../conformance/servers.ts';
import { crashCases } from './client/crashes.ts';
import { inboxCases } from './client/inbox.ts';
import { relayCases } from './client/relay.ts';
import { clientTransactionCases } from './client/transactions.ts';
import { halfAndInboxCases } from './port/halves-and-inbox.ts';
import { joiningCases } from './port/joining.ts';
import { outageCases } from './port/outages.ts';
import { outboxCases } from './port/outbox.ts';
import { schemaCases } from './port/schema.ts';
import { transactionCases } from './port/transactions.ts';
import { type Case, type Setup, Site } from './tools/site.ts';

export const portCases = [
  schemaCases,
  transactionCases,
  joiningCases,
  outboxCases,
  halfAndInboxCases,
  outageCases,
].flat();
// The slowest come first, since Jest runs five at a time.
const cases = [crashCases, relayCases, clientTransactionCases, inboxCases, portCases].flat();

export function testStore(setup: Setup, chosen: readonly Case[] = cases): void {
  for (const each of chosen.filter(({ only }) => !only || only(setup))) {
    test.concurrent(
      each.name,
      async () => {
        await using site = new Site(setup);
        await each.run(site);
      },
      180_000,
    );
  }
}

/** The faults that lie between a database and a broker, with PostgreSQL. */
export function testStoreOn(name: 'kafka' | 'rabbitmq' | 'rocketmq', driver: Driver) {
  const ownServer = () => launch('postgres', { own: true });
  const chosen = cases.filter(({ onEveryBroker }) => onEveryBroker);
  return withServer('postgres', ({ url }) =>
    withServer(name, (broker) => {
      testStore({ kind: 'postgres', url, ownServer, broker: { url: broker.url, driver } }, chosen);
    }),
  );
}

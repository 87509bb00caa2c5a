import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClientBase } from 'pg';
import {
  DatabaseSetup,
  getDisabledLogger,
  initializeMessageStorage,
  initializePollingMessageListener,
  type PollingListenerConfig,
} from 'pg-transactional-outbox';
import type { Order } from '../order.ts';
import type { Client, Site } from '../peer.ts';
import { CONNECTIONS, insertOrder, openDatabase } from './database.ts';

const BATCH = 100;
const SETUP = {
  outboxOrInbox: 'outbox',
  database: '',
  listenerRole: '',
  schema: 'public',
  table: 'outbox',
  nextMessagesName: 'next_outbox_messages',
} as const;

/**
 * By default its first hundred polls take one message each, and it polls while handlers run. Such a poll collides with
 * their row locks, and each message that loses waits 5 s. So it polls only when all have finished.
 */
const wholeBatches = async (running: number) => (running > 0 ? sleep(1, 0) : BATCH);

export async function open(site: Site): Promise<Client> {
  const database = await openDatabase(site);
  if (site.creates) {
    const { dropAndCreateTable, createPollingFunction, setupPollingIndexes } = DatabaseSetup;
    for (const sql of [dropAndCreateTable, createPollingFunction, setupPollingIndexes]) {
      await database.pool.query(sql(SETUP));
    }
  }
  const config: PollingListenerConfig = {
    outboxOrInbox: 'outbox',
    dbListenerConfig: { connectionString: site.url, ...{ max: CONNECTIONS } },
    settings: {
      dbSchema: SETUP.schema,
      dbTable: SETUP.table,
      nextMessagesFunctionName: SETUP.nextMessagesName,
      nextMessagesBatchSize: BATCH,
      nextMessagesPollingIntervalInMs: 50,
      // Its defaults for an outbox.
      enableMaxAttemptsProtection: false,
      enablePoisonousMessageProtection: false,
    },
  };
  const logger = getDisabledLogger();
  const storeMessage = initializeMessageStorage(config, logger);
  const store = (db: ClientBase, payload: Order) => {
    const { key } = payload;
    const labels = { aggregateType: 'order', messageType: 'placed', aggregateId: key };
    return storeMessage({ id: randomUUID(), ...labels, segment: key, payload }, db);
  };
  let stopListening: (() => Promise<void>) | undefined;

  return {
    send: (order) => database.transaction((db) => insertOrder(db, order).then(() => store(db, order))),
    sendBatch: (orders) =>
      database.transaction(async (db) => {
        for (const order of orders) await store(db, order);
      }),
    async consume(listener) {
      [stopListening] = initializePollingMessageListener(
        config,
        { handle: async ({ payload }) => listener(payload as Order) },
        logger,
        { batchSizeStrategy: wholeBatches },
      );
    },
    audit: database.audit('SELECT payload AS body FROM outbox'),
    async close() {
      await stopListening?.();
      await database.close();
    },
  };
}

import type { Client, Site } from '../peer.ts';
import { insertOrder, openDatabase } from './database.ts';

/** The same transaction, sending nothing. */
export async function open(site: Site): Promise<Client> {
  const database = await openDatabase(site);
  return {
    send: (order) => database.transaction((db) => insertOrder(db, order)),
    sendBatch: (orders) => Promise.all(orders.map((order) => insertOrder(database.pool, order))),
    audit: database.audit('SELECT to_json(orders) AS body FROM orders'),
    close: database.close,
  };
}

import { encode, type Order } from '../order.ts';
import type { Client, Site } from '../peer.ts';
import { auditOrders, insertOrder, openDatabase } from './database.ts';

/** The same transaction, sending nothing; or, as the limit for any outbox, with a bare row in the round trip that commits. */
export async function open(site: Site): Promise<Client> {
  const database = await openDatabase(site);
  if (site.creates) await database.pool.query('CREATE TABLE bare (id bigserial PRIMARY KEY, body bytea NOT NULL)');
  const commitOf = (order: Order) => `INSERT INTO bare (body) VALUES ('\\x${encode(order).toString('hex')}'); COMMIT`;
  return {
    send: (order) => database.transaction((db) => insertOrder(db, order), site.variant && commitOf(order)),
    sendBatch: (orders) => Promise.all(orders.map((order) => insertOrder(database.pool, order))),
    audit: database.audit(auditOrders),
    close: database.close,
  };
}

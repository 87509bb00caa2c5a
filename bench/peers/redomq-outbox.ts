import { postgres } from '../../adapters/sql/postgres.ts';
import { connect } from '../../index.ts';
import type { Client, Site } from '../peer.ts';
import { auditOrders, insertOrder, openDatabase } from './database.ts';
import { fileUrl } from './redomq-file.ts';
import { clientOf } from './redomq.ts';

/** A message counts as relayed once it has passed through `file:` and reached a listener. */
export async function open(site: Site): Promise<Client> {
  const database = await openDatabase(site);
  const mq = await connect({ url: fileUrl(site), store: postgres(database.pool), relay: site.consumes });
  const client = clientOf(mq, site);
  const isSilent = site.variant === 'no message';
  return {
    ...(isSilent && { audit: database.audit(auditOrders) }),
    send: (order) =>
      mq.transaction(async (tx) => {
        await insertOrder(tx.db, order);
        if (!isSilent) await client.send(order);
      }),
    sendBatch: (orders) =>
      mq.transaction<unknown>((tx) => (isSilent ? insertOrder(tx.db, orders[0]!) : client.sendBatch(orders))),
    consume: client.consume,
    close: () => client.close().then(database.close),
  };
}

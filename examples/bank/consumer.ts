// A second service, which keeps a ledger of its own from the bank's messages alone.
import { connect } from 'redomq';
import { postgres } from 'redomq/postgres';
import { interrupted, openPool, transfers } from './shared.ts';

const concurrency = 8;

await using pool = openPool(concurrency + 1);
// The prefix gives it tables of its own, as if it had its own database.
await using mq = await connect({ store: postgres(pool, { prefix: 'mirror_' }), relay: false });
mq.on('error', (error) => console.error(error.message));

// The inbox claims the message's id in the same transaction, so a message that comes again has no effect.
await mq.consume(transfers, { group: 'mirror', inbox: true, concurrency }, async ({ body }, { db }) => {
  const { id, payer, payee, amount } = body;
  for (const account of [payer, payee].sort((a, b) => a - b)) {
    const change = account === payer ? -amount : amount;
    await db.query('UPDATE mirror_accounts SET balance = balance + $2 WHERE id = $1', [account, change]);
  }
  await db.query('INSERT INTO mirror_entries (transfer) VALUES ($1)', [id]);
});

console.log('Mirroring.');
await interrupted();

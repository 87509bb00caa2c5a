// The bank: 50 writers move money, and each transfer commits together with its message.
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect, RedomqError } from 'redomq';
import { postgres } from 'redomq/postgres';
import { accounts, interrupted, openPool, transfers } from './shared.ts';

const writers = 50;

await using pool = openPool(writers);
await using mq = await connect({ store: postgres(pool), relay: false });
const producer = mq.producer(transfers);

function transfer(payer: number, payee: number, amount: number): Promise<void> {
  return mq.transaction(
    async ({ db, attempt }) => {
      const { rows } = await db.query('SELECT balance FROM bank_accounts WHERE id = $1', [payer]);
      if (rows[0].balance < amount) return;

      // The lower account first, so that two transfers do not deadlock.
      for (const account of [payer, payee].sort((a, b) => a - b)) {
        const change = account === payer ? -amount : amount;
        await db.query('UPDATE bank_accounts SET balance = balance + $2 WHERE id = $1', [account, change]);
      }
      const booked = await db.query(
        'INSERT INTO bank_transfers (payer, payee, amount, runs) VALUES ($1, $2, $3, $4) RETURNING id',
        [payer, payee, amount, attempt],
      );
      // However often a conflict runs this function again, only the run that commits makes a message.
      await producer.send({ id: booked.rows[0].id, payer, payee, amount }, { key: payer });
    },
    { isolation: 'serializable' },
  );
}

let isOpen = true;
void interrupted().then(() => (isOpen = false));

async function write(): Promise<void> {
  while (isOpen) {
    const payer = randomInt(accounts) + 1;
    const payee = ((payer + randomInt(accounts - 1)) % accounts) + 1;
    await transfer(payer, payee, randomInt(1, 200)).catch((error: unknown) => {
      // Even if the outcome is unknown, the transfer and its message both exist or both do not.
      if (!(error instanceof RedomqError && error.retryable)) throw error;
      console.error(`A transfer failed: ${error.message}`);
    });
    await sleep(randomInt(1000));
  }
}

console.log(`${writers} writers are at work.`);
await Promise.all(Array.from({ length: writers }, write));

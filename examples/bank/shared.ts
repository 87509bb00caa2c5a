import { Pool } from 'pg';
import { topic } from 'redomq';

export interface Transfer {
  id: number;
  payer: number;
  payee: number;
  amount: number;
}

export const accounts = 20;

// The group is made with the topic, so it misses nothing, whichever program starts first.
export const transfers = topic<Transfer>('bank-transfers', { groups: ['mirror'] });

export function openPool(max: number): Pool & AsyncDisposable {
  const connectionString = process.env['DATABASE_URL'];
  if (!connectionString) throw new Error('Set DATABASE_URL to a PostgreSQL database.');
  const pool = new Pool({ connectionString, max, connectionTimeoutMillis: 10_000 });
  return Object.assign(pool, { [Symbol.asyncDispose]: () => pool.end() });
}

/** Resolves on Ctrl-C or SIGTERM. */
export function interrupted(): Promise<unknown> {
  return new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve));
}

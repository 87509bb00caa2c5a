// What the two example services share. None of it knows a container.
import pg from 'pg';
import { type Client, type Producer, topic, type Transaction } from 'redomq';
import * as z from 'zod';

export const order = z.object({
  id: z.string().min(1).max(64),
  customer: z.string().min(1).max(64),
  cents: z.int32().positive(),
});
export type Order = z.infer<typeof order>;
export const orders = topic(process.env['ORDERS_TOPIC'] ?? 'shop-orders', {
  schema: order,
  partitions: 2,
  groups: ['billing'],
});

export type Shop = Client<pg.PoolClient, unknown>;
export type ShopTransaction = Transaction<pg.PoolClient>;

/** Needs only the `Producer` type, so its test needs no container and no broker. */
export class Checkout {
  readonly #placed: Pick<Producer<Order>, 'send'>;

  constructor(placed: Pick<Producer<Order>, 'send'>) {
    this.#placed = placed;
  }

  /** Resolves to whether the order is new. In a transaction, the row and the message commit together. */
  async place(db: Pick<pg.PoolClient, 'query'>, placed: Order): Promise<boolean> {
    const values = [placed.id, placed.customer, placed.cents];
    const { rowCount } = await db.query('INSERT INTO orders VALUES ($1, $2, $3) ON CONFLICT DO NOTHING', values);
    if (rowCount === 0) return false;
    await this.#placed.send(placed, { key: placed.customer, id: placed.id });
    return true;
  }
}

/** Not safe to repeat, which is why its listener has an inbox. */
export async function charge(db: pg.PoolClient, { customer, cents }: Order): Promise<void> {
  await db.query(
    'INSERT INTO balances VALUES ($1, $2) ON CONFLICT (customer) DO UPDATE SET cents = balances.cents + $2',
    [customer, cents],
  );
}

export async function balanceOf(pool: pg.Pool, customer: string): Promise<{ cents: number }> {
  const { rows } = await pool.query<{ cents: string }>('SELECT cents FROM balances WHERE customer = $1', [customer]);
  return { cents: Number(rows[0]?.cents ?? 0) };
}

export async function openDatabase(): Promise<pg.Pool> {
  const connectionString = process.env['DATABASE_URL'];
  if (!connectionString) throw new Error('Set DATABASE_URL to a PostgreSQL database.');
  const pool = new pg.Pool({ connectionString });
  await pool.query(`
    CREATE TABLE IF NOT EXISTS orders (id text PRIMARY KEY, customer text NOT NULL, cents integer NOT NULL);
    CREATE TABLE IF NOT EXISTS balances (customer text PRIMARY KEY, cents bigint NOT NULL)`);
  return pool;
}

export const port = Number(process.env['PORT'] ?? 3000);

// What the contenders on PostgreSQL share: the pool, and the statement that is the transaction's own work.
import { type ClientBase, Pool } from 'pg';
import type { Order } from '../order.ts';
import type { Listener, Site } from '../peer.ts';

export const CONNECTIONS = 16;

export const auditOrders = 'SELECT to_json(orders) AS body FROM orders';

export function insertOrder(db: Pick<ClientBase, 'query'>, { n, key }: Order): Promise<unknown> {
  return db.query('INSERT INTO orders (n, key) VALUES ($1, $2)', [n, key]);
}

export async function openDatabase(site: Site) {
  const pool = new Pool({ connectionString: site.url, max: CONNECTIONS, idleTimeoutMillis: 0 });
  // A connection that was opened during the run would show as latency.
  if (!site.creates) await Promise.all(Array.from({ length: CONNECTIONS }, () => pool.query('SELECT')));
  if (site.creates) await pool.query('CREATE TABLE orders (n integer PRIMARY KEY, key text NOT NULL)');
  return {
    pool,
    async transaction(work: (db: ClientBase) => Promise<unknown>, commit = 'COMMIT') {
      const db = await pool.connect();
      // An error ends the process, and the transaction with it.
      await db.query('BEGIN');
      await work(db);
      await db.query(commit);
      db.release();
    },
    /** The query gives each message in a column named `body`. */
    audit: (query: string) => async (listener: Listener) => {
      for (const { body } of (await pool.query<{ body: Order }>(query)).rows) await listener(body);
    },
    close: async () => {
      // A backlog that grew in service would have statistics.
      if (site.backlog) await pool.query('ANALYZE');
      await pool.end();
    },
  };
}

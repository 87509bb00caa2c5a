import type { Dialect } from '../dialect.ts';
import { nothing, sql } from '../statement.ts';

export const schemaVersion = 1;

export const commonTables = ['schema', 'outbox', 'halves', 'inbox', 'relays', 'leases'];

/** A half row's `state`. A row is `passing` only inside one of the store's own transactions. */
export const halfState = { unsent: 0, sent: 1, passing: 2 } as const;

/** What PostgreSQL and SQLite write alike. */
export const onConflictSyntax = {
  insertNew: (into) => sql`INSERT INTO ${into} ON CONFLICT DO NOTHING`,
  orUpdate: (key, assignments) => sql`ON CONFLICT (${key}) DO UPDATE SET ${assignments}`,
  returning: true,
  byKey: nothing,
  inOrder: nothing,
  deleteFrom: (table) => sql`DELETE FROM ${table}`,
} satisfies Partial<Dialect>;

/** For databases that do not name their transactions: a savepoint or a row that goes when the transaction does. */
export const tracesOfTransactions = {
  mark: { set: sql`SAVEPOINT redomq`, check: sql`RELEASE SAVEPOINT redomq` },
  join: {
    table: 'outbox',
    leavesToken: true,
    enter: (tables, token) => sql`INSERT INTO ${tables('joins')} (token) VALUES (${token})`,
    holds: (tables, token) => sql`EXISTS (SELECT 1 FROM ${tables('joins')} WHERE token = ${token})`,
  },
} satisfies Partial<Dialect>;

import type { Dialect, Fault } from '../dialect.ts';
import { sql } from '../statement.ts';
import { commonTables, onConflictSyntax, tracesOfTransactions } from './common.ts';
import { createSqlite } from './sqlite-schema.ts';

/** By primary result code. */
const faults: Record<number, Fault> = {
  5: 'conflict', // SQLITE_BUSY
  6: 'locked', // SQLITE_LOCKED
  7: 'unavailable', // SQLITE_NOMEM
  10: 'unavailable', // SQLITE_IOERR
  13: 'unavailable', // SQLITE_FULL
  14: 'unavailable', // SQLITE_CANTOPEN
  15: 'conflict', // SQLITE_PROTOCOL
  19: 'violation', // SQLITE_CONSTRAINT
};

export const sqliteDialect: Dialect = {
  ...onConflictSyntax,
  ...tracesOfTransactions,
  name: 'SQLite',
  faultOf({ errcode, message }: { errcode?: unknown; message?: unknown }) {
    if (typeof errcode !== 'number') return undefined;
    if (String(message).startsWith('no such savepoint')) return 'ended';
    return faults[errcode & 0xff] ?? 'refused';
  },

  objects: [...commonTables, 'joins'],
  create: createSqlite,
  locate: (names) => sql`SELECT name, 'main' AS namespace FROM main.sqlite_schema WHERE name IN (${names})`,

  now: sql`CAST(unixepoch('subsec') * 1000 AS INTEGER)`,
  preamble: [],

  // There is one writer: whoever can write knows that no other transaction has uncommitted rows.
  probe: (tables, token) => [
    sql`DELETE FROM ${tables('halves')} WHERE 0`,
    sql`SELECT state FROM ${tables('halves')} WHERE token = ${token}`,
  ],
};

import type { Dialect, Fault } from '../dialect.ts';
import { raw, sql } from '../statement.ts';
import { commonTables, halfState, onConflictSyntax } from './common.ts';
import { createPostgres, markedNow } from './postgres-schema.ts';

/** By SQLSTATE, or by its first two characters. */
const faults: Record<string, Fault> = {
  '40001': 'conflict',
  '40P01': 'conflict',
  '55P03': 'locked',
  '25P01': 'ended',
  '25P02': 'ended',
  '3B001': 'ended',
  '22P02': 'ended', // Of the store's statements, only the mark's check can meet a value that does not parse,
  '42704': 'ended', // or, behind a pooler, a setting that does not exist.
  '25006': 'unavailable', // A primary that has become a standby.
  '25P03': 'unavailable',
  '25P04': 'unavailable',
  '23': 'violation',
  P0: 'violation', // Raised by a trigger.
  '08': 'unavailable',
  '53': 'unavailable',
  '57': 'unavailable',
  '58': 'unavailable',
};

export const postgresDialect: Dialect = {
  ...onConflictSyntax,
  name: 'PostgreSQL',
  faultOf({ code }: { code?: unknown }) {
    // The pattern keeps out Node's own codes, such as EPIPE.
    if (typeof code !== 'string' || !/^(\d[\dA-Z]|F0|HV|P0|XX)[\dA-Z]{3}$/.test(code)) return undefined;
    return faults[code] ?? faults[code.slice(0, 2)] ?? 'refused';
  },

  objects: [...commonTables, 'joined', 'at_commit'],
  create: createPostgres,
  locate: (names) => sql`
    SELECT name, relnamespace::regnamespace::text AS namespace
    FROM pg_class LEFT JOIN pg_trigger ON tgrelid = pg_class.oid AND tgenabled = 'A',
      LATERAL (VALUES (relname::text), (tgname::text)) AS names (name)
    WHERE pg_class.oid IN (SELECT to_regclass(wanted) FROM unnest(ARRAY[${names}]::text[]) AS wanted)
      AND name IS NOT NULL`,

  now: sql`(date_part('epoch', statement_timestamp()) * 1000)::bigint`,
  // A queue's statistics are always stale, and a plan made for an empty table would read a whole backlog for each page.
  preamble: [
    sql`SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
      set_config('enable_sort', 'off', true), set_config('jit', 'off', true), set_config('bytea_output', 'hex', true)`,
  ],
  // Not a savepoint, which would make a subtransaction of all the user's work. SET takes no snapshot.
  mark: {
    set: sql`SET LOCAL redomq.running = 1000`,
    check: sql`SELECT current_setting('redomq.running')::float8`,
    checkedNow: raw(markedNow),
  },
  insertOne: (tables, values) => sql`CALL ${tables('send')}(${values})`,

  join: {
    table: 'joined',
    leavesToken: false,
    enter: () => sql`SELECT pg_current_xact_id()::text AS stamp`,
    holds: (_tables, stamp) => sql`pg_current_xact_id_if_assigned()::text = ${stamp}`,
  },
  // Only an insert of the same key can see an uncommitted row.
  probe: (tables, token) => [
    sql`SET LOCAL lock_timeout = 200`,
    sql`INSERT INTO ${tables('halves')} (token, state, destination, topic, key_hash, size, head, body, written_at)
      VALUES (${token}, ${halfState.passing}, '', '', 0, 0, '', '', 0) ON CONFLICT DO NOTHING`,
    sql`DELETE FROM ${tables('halves')} WHERE token = ${token} AND state = ${halfState.passing}`,
    sql`SELECT state FROM ${tables('halves')} WHERE token = ${token}`,
  ],
  notify: (channel, payload) => sql`SELECT pg_notify(${channel}, ${payload})::text`,
};

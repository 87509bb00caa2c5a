import { type HalfRow, type OutboxRow, RedomqError } from '../../core/ports/index.ts';
import type { Database } from './database.ts';
import { halfState } from './dialects/common.ts';
import { joined, type Sql, sql } from './statement.ts';

/** SQLite takes 500 terms in a UNION. */
const rowsPerStatement = 400;
const bytesPerStatement = 2 ** 20;
/** More than a row's numbers, token and punctuation take in a statement. */
const syntaxPerRow = 200;

export const rowColumns = sql`destination, topic, key_hash, size, head, body, written_at`;

function sizeOf({ head, body }: OutboxRow): number {
  return Buffer.byteLength(head) + body.length;
}

function valuesOf(row: OutboxRow): Sql {
  return sql`${row.destination}, ${row.topic}, ${row.keyHash}, ${sizeOf(row)}, ${row.head}, ${row.body}`;
}

/** Splits rows into what one statement can carry, where a byte may take two hex digits. */
export function split<Row extends OutboxRow>({ packet }: Database, rows: readonly Row[]): Row[][] {
  const longest = packet - 1_024;
  const groups: Row[][] = [];
  let room = 0;
  for (const row of rows) {
    const length = 2 * (sizeOf(row) + 3 * row.destination.length + row.topic.length) + syntaxPerRow;
    if (length > longest) throw tooLong(length, packet);
    if (length > room || groups.at(-1)!.length === rowsPerStatement) {
      groups.push([]);
      room = Math.min(longest, bytesPerStatement);
    }
    groups.at(-1)!.push(row);
    room -= length;
  }
  return groups;
}

// The server would close the connection, which looks like an outage.
function tooLong(length: number, packet: number): RedomqError {
  return new RedomqError(
    'STORE_REFUSED',
    `A message needs a statement of ${length} bytes, and max_allowed_packet is ${packet}. Raise it and connect again.`,
    { stored: 'no' },
  );
}

export function lockKeys({ dialect, tables }: Database, rows: readonly OutboxRow[], exclusive: boolean): Sql[] {
  if (!dialect.lockKeys) return [];
  const keyHashes = rows.map((row) => row.keyHash);
  return dialect.lockKeys(tables, keyHashes, exclusive);
}

export function insertRows({ dialect, tables }: Database, rows: readonly OutboxRow[]): Sql {
  if (rows.length === 1 && dialect.insertOne) return dialect.insertOne(tables, valuesOf(rows[0]!));
  const values = rows.map((row) => sql`(${valuesOf(row)}, ${dialect.mark.checkedNow ?? dialect.now})`);
  return sql`INSERT INTO ${tables('outbox')} (${rowColumns}) VALUES ${values}`;
}

export function insertHalves({ dialect, tables }: Database, rows: readonly HalfRow[]): Sql {
  const values = rows.map((row) => sql`(${row.token}, ${halfState.unsent}, ${valuesOf(row)}, ${dialect.now})`);
  return sql`INSERT INTO ${tables('halves')} (token, state, ${rowColumns}) VALUES ${values}`;
}

/** The test is part of the statement, since the owner's ROLLBACK can slip in between any two. */
export function insertJoined({ dialect, tables }: Database, rows: readonly OutboxRow[], stamp: string): Sql {
  const selects = rows.map(
    (row, place) => sql`SELECT ${place} AS place, ${row.destination} AS destination, ${row.topic} AS topic,
      ${row.keyHash} AS key_hash, ${sizeOf(row)} AS size, ${row.head} AS head, ${row.body} AS body`,
  );
  return sql`INSERT INTO ${tables(dialect.join.table)} (${rowColumns})
    SELECT destination, topic, key_hash, size, head, body, ${dialect.now} FROM (${joined(selects, ' UNION ALL ')}) AS sent
    WHERE ${dialect.join.holds(tables, stamp)} ORDER BY place`;
}

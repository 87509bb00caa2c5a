import type { Dialect, Fault } from '../dialect.ts';
import { pieces, sql } from '../statement.ts';
import { commonTables, tracesOfTransactions } from './common.ts';
import { createMysql } from './mysql-schema.ts';

/** Keys share this many lock rows, which bounds their table. */
const lockSlots = 2 ** 20;

const faults: Record<number, Fault> = {
  1020: 'conflict', // ER_CHECKREAD
  1213: 'conflict', // ER_LOCK_DEADLOCK
  3101: 'conflict', // ER_TRANSACTION_ROLLBACK_DURING_COMMIT
  1205: 'locked', // ER_LOCK_WAIT_TIMEOUT
  3572: 'locked', // ER_LOCK_NOWAIT
  1305: 'ended', // ER_SP_DOES_NOT_EXIST, for a savepoint
  1021: 'unavailable', // ER_DISK_FULL
  1040: 'unavailable', // ER_CON_COUNT_ERROR
  1053: 'unavailable', // ER_SERVER_SHUTDOWN
  1114: 'unavailable', // ER_RECORD_FILE_FULL
  1180: 'unavailable', // ER_ERROR_DURING_COMMIT
  1203: 'unavailable', // ER_TOO_MANY_USER_CONNECTIONS
  1226: 'unavailable', // ER_USER_LIMIT_REACHED
  1290: 'unavailable', // ER_OPTION_PREVENTS_STATEMENT, as on a primary that has become read-only
  1317: 'unavailable', // ER_QUERY_INTERRUPTED
  1836: 'unavailable', // ER_READ_ONLY_MODE
  1927: 'unavailable', // ER_CONNECTION_KILLED
  3024: 'unavailable', // ER_QUERY_TIMEOUT
  3169: 'unavailable', // ER_SESSION_WAS_KILLED
  4031: 'unavailable', // ER_CLIENT_INTERACTION_TIMEOUT
};

export const mysqlDialect: Dialect = {
  ...tracesOfTransactions,
  name: 'MySQL',
  faultOf({ errno, sqlState }: { errno?: unknown; sqlState?: unknown }) {
    // Node's own numbers are negative.
    if (typeof errno !== 'number' || errno < 1000) return undefined;
    return faults[errno] ?? (sqlState === '08S01' ? 'unavailable' : 'refused');
  },

  objects: [...commonTables, 'joins', 'locks'],
  create: createMysql,
  locate: (names) => sql`
    SELECT CAST(table_name AS BINARY) AS name, @@max_allowed_packet AS packet,
      CAST(CONCAT(CHAR(96), REPLACE(table_schema, CHAR(96), CHAR(96, 96)), CHAR(96)) AS BINARY) AS namespace
    FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name IN (${names})`,

  // UNIX_TIMESTAMP(NOW()) is wrong for an hour when the session's time zone leaves summer time.
  now: sql`(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(3)) DIV 1000)`,
  preamble: [],

  insertNew: (into) => sql`INSERT IGNORE INTO ${into}`,
  orUpdate: (_key, assignments) => sql`ON DUPLICATE KEY UPDATE ${assignments}`,
  returning: false,
  // A write that scans, as it would in a small table, waits for every uncommitted row on its way.
  byKey: sql`FORCE INDEX (PRIMARY)`,
  inOrder: sql`FORCE INDEX (by_destination)`,
  deleteFrom: (table) => sql`DELETE ${table} FROM ${table} FORCE INDEX (PRIMARY)`,

  lockKeys(tables, keyHashes, exclusive) {
    const slots = [...new Set(keyHashes.map((hash) => hash % lockSlots))].sort((a, b) => a - b);
    return [...pieces(slots)].map((piece) => {
      const into = sql`${tables('locks')} (slot) VALUES ${piece.map((slot) => sql`(${slot})`)}`;
      // An insert that is ignored takes a shared lock on the row that it met.
      return exclusive ? sql`INSERT INTO ${into} ON DUPLICATE KEY UPDATE slot = slot` : sql`INSERT IGNORE INTO ${into}`;
    });
  },
  probe: (tables, token) => [sql`SELECT state FROM ${tables('halves')} WHERE token = ${token} FOR UPDATE NOWAIT`],
};

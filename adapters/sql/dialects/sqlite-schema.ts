import { schemaVersion } from './common.ts';

// The large columns come last, since SQLite reaches a column by walking the pages of those before it.
const rowColumns = `destination TEXT NOT NULL,
  topic TEXT NOT NULL,
  key_hash INTEGER NOT NULL,
  size INTEGER NOT NULL,
  written_at INTEGER NOT NULL,
  head TEXT NOT NULL,
  body BLOB NOT NULL`;

/** One transaction, which the first statement lets only one process win. */
export function createSqlite(prefix: string): string[] {
  return [
    `CREATE TABLE ${prefix}schema (
  version INTEGER PRIMARY KEY,
  id TEXT NOT NULL
)`,
    // Without AUTOINCREMENT an id would be used again, and a late removal would take a row that was never sent.
    `CREATE TABLE ${prefix}outbox (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  ${rowColumns}
)`,
    `CREATE INDEX ${prefix}outbox_by_destination ON ${prefix}outbox (destination, id)`,
    `CREATE TABLE ${prefix}joins (
  token TEXT PRIMARY KEY
) WITHOUT ROWID`,
    `CREATE TABLE ${prefix}halves (
  token TEXT NOT NULL PRIMARY KEY,
  state INTEGER NOT NULL,
  ${rowColumns}
)`,
    `CREATE INDEX ${prefix}halves_by_age ON ${prefix}halves (destination, state, written_at)`,
    `CREATE TABLE ${prefix}inbox (
  topic TEXT,
  group_name TEXT,
  id TEXT,
  expires_at INTEGER NOT NULL,
  PRIMARY KEY (topic, group_name, id)
) WITHOUT ROWID`,
    `CREATE INDEX ${prefix}inbox_by_expiry ON ${prefix}inbox (expires_at)`,
    `CREATE TABLE ${prefix}relays (
  destination TEXT,
  id TEXT,
  expires_at INTEGER NOT NULL,
  PRIMARY KEY (destination, id)
) WITHOUT ROWID`,
    `CREATE TABLE ${prefix}leases (
  destination TEXT,
  shard INTEGER,
  relay TEXT NOT NULL,
  expires_at INTEGER NOT NULL,
  PRIMARY KEY (destination, shard)
) WITHOUT ROWID`,
    `INSERT INTO ${prefix}schema (version, id) VALUES (${schemaVersion}, lower(hex(randomblob(16))))`,
  ];
}

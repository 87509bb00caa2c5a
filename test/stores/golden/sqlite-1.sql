-- redomq's tables for SQLite, version 1

CREATE TABLE redomq_schema (
  version INTEGER PRIMARY KEY,
  id TEXT NOT NULL
);

CREATE TABLE redomq_outbox (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  destination TEXT NOT NULL,
  topic TEXT NOT NULL,
  key_hash INTEGER NOT NULL,
  size INTEGER NOT NULL,
  written_at INTEGER NOT NULL,
  head TEXT NOT NULL,
  body BLOB NOT NULL
);

CREATE INDEX redomq_outbox_by_destination ON redomq_outbox (destination, id);

CREATE TABLE redomq_joins (
  token TEXT PRIMARY KEY
) WITHOUT ROWID;

CREATE TABLE redomq_halves (
  token TEXT NOT NULL PRIMARY KEY,
  state INTEGER NOT NULL,
  destination TEXT NOT NULL,
  topic TEXT NOT NULL,
  key_hash INTEGER NOT NULL,
  size INTEGER NOT NULL,
  written_at INTEGER NOT NULL,
  head TEXT NOT NULL,
  body BLOB NOT NULL
);

CREATE INDEX redomq_halves_by_age ON redomq_halves (destination, state, written_at);

CREATE TABLE redomq_inbox (
  topic TEXT,
  group_name TEXT,
  id TEXT,
  expires_at INTEGER NOT NULL,
  PRIMARY KEY (topic, group_name, id)
) WITHOUT ROWID;

CREATE INDEX redomq_inbox_by_expiry ON redomq_inbox (expires_at);

CREATE TABLE redomq_relays (
  destination TEXT,
  id TEXT,
  expires_at INTEGER NOT NULL,
  PRIMARY KEY (destination, id)
) WITHOUT ROWID;

CREATE TABLE redomq_leases (
  destination TEXT,
  shard INTEGER,
  relay TEXT NOT NULL,
  expires_at INTEGER NOT NULL,
  PRIMARY KEY (destination, shard)
) WITHOUT ROWID;

INSERT INTO redomq_schema (version, id) VALUES (1, lower(hex(randomblob(16))));

-- A row that a process of that version left unsent.
INSERT INTO redomq_outbox (destination, topic, key_hash, size, head, body, written_at) VALUES (
  'golden', 'golden', 1, 192,
  '{"version":1,"id":"one","key":"k","timestamp":1700000000000,"properties":{"a":"b"},"topic":{"partitions":2,"autoCreate":true,"maxBodyBytes":1000000,"halfMessages":false,"groups":["g"]}}',
  X'7b226e223a317d', 1700000000000
);

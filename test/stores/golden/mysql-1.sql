-- redomq's tables for MySQL, version 1

CREATE TABLE IF NOT EXISTS redomq_outbox (
  id BIGINT AUTO_INCREMENT PRIMARY KEY,
  destination VARBINARY(1020) NOT NULL,
  topic VARBINARY(500) NOT NULL,
  key_hash BIGINT NOT NULL,
  size INT NOT NULL,
  head MEDIUMBLOB NOT NULL,
  body LONGBLOB NOT NULL,
  written_at BIGINT NOT NULL,
  KEY by_destination (destination, id)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS redomq_joins (
  token VARBINARY(36) PRIMARY KEY
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS redomq_locks (
  slot INT PRIMARY KEY
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS redomq_halves (
  token VARBINARY(36) PRIMARY KEY,
  state TINYINT NOT NULL,
  destination VARBINARY(1020) NOT NULL,
  topic VARBINARY(500) NOT NULL,
  key_hash BIGINT NOT NULL,
  size INT NOT NULL,
  head MEDIUMBLOB NOT NULL,
  body LONGBLOB NOT NULL,
  written_at BIGINT NOT NULL,
  KEY by_age (destination, state, written_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS redomq_inbox (
  topic VARBINARY(500) NOT NULL,
  group_name VARBINARY(500) NOT NULL,
  id VARBINARY(255) NOT NULL,
  expires_at BIGINT NOT NULL,
  PRIMARY KEY (topic, group_name, id),
  KEY by_expiry (expires_at)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS redomq_relays (
  destination VARBINARY(1020) NOT NULL,
  id VARBINARY(36) NOT NULL,
  expires_at BIGINT NOT NULL,
  PRIMARY KEY (destination, id)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS redomq_leases (
  destination VARBINARY(1020) NOT NULL,
  shard INT NOT NULL,
  relay VARBINARY(36) NOT NULL,
  expires_at BIGINT NOT NULL,
  PRIMARY KEY (destination, shard)
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

CREATE TABLE IF NOT EXISTS redomq_schema (
  version INT PRIMARY KEY,
  id VARBINARY(36) NOT NULL
) ENGINE = InnoDB ROW_FORMAT = DYNAMIC;

INSERT IGNORE INTO redomq_schema (version, id) VALUES (1, UUID());

-- A row that a process of that version left unsent.
INSERT INTO redomq_outbox (destination, topic, key_hash, size, head, body, written_at) VALUES (
  'golden', 'golden', 1, 192,
  '{"version":1,"id":"one","key":"k","timestamp":1700000000000,"properties":{"a":"b"},"topic":{"partitions":2,"autoCreate":true,"maxBodyBytes":1000000,"halfMessages":false,"groups":["g"]}}',
  X'7b226e223a317d', 1700000000000
);

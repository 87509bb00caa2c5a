import { schemaVersion } from './common.ts';

// Text is kept as UTF-8 bytes: most collations ignore case, accents or trailing spaces.
const destination = 'destination VARBINARY(1020) NOT NULL';
const topic = 'topic VARBINARY(500) NOT NULL';
const rowColumns = [
  destination,
  topic,
  'key_hash BIGINT NOT NULL',
  'size INT NOT NULL',
  'head MEDIUMBLOB NOT NULL',
  'body LONGBLOB NOT NULL',
  'written_at BIGINT NOT NULL',
];
const expiresAt = 'expires_at BIGINT NOT NULL';

/** Each statement commits by itself, so each can be repeated, and the version comes last. */
export function createMysql(prefix: string): string[] {
  const table = (name: string, ...parts: string[]) =>
    `CREATE TABLE IF NOT EXISTS ${prefix}${name} (\n  ${parts.join(',\n  ')}\n) ENGINE = InnoDB ROW_FORMAT = DYNAMIC`;
  return [
    table('outbox', 'id BIGINT AUTO_INCREMENT PRIMARY KEY', ...rowColumns, 'KEY by_destination (destination, id)'),
    table('joins', 'token VARBINARY(36) PRIMARY KEY'),
    table('locks', 'slot INT PRIMARY KEY'),
    table(
      'halves',
      'token VARBINARY(36) PRIMARY KEY',
      'state TINYINT NOT NULL',
      ...rowColumns,
      'KEY by_age (destination, state, written_at)',
    ),
    table(
      'inbox',
      topic,
      'group_name VARBINARY(500) NOT NULL',
      'id VARBINARY(255) NOT NULL',
      expiresAt,
      'PRIMARY KEY (topic, group_name, id)',
      'KEY by_expiry (expires_at)',
    ),
    table('relays', destination, 'id VARBINARY(36) NOT NULL', expiresAt, 'PRIMARY KEY (destination, id)'),
    table(
      'leases',
      destination,
      'shard INT NOT NULL',
      'relay VARBINARY(36) NOT NULL',
      expiresAt,
      'PRIMARY KEY (destination, shard)',
    ),
    table('schema', 'version INT PRIMARY KEY', 'id VARBINARY(36) NOT NULL'),
    `INSERT IGNORE INTO ${prefix}schema (version, id) VALUES (${schemaVersion}, UUID())`,
  ];
}

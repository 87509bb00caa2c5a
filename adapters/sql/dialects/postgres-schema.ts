import { schemaVersion } from './common.ts';

const rowColumns = `destination text COLLATE "C" NOT NULL,
  topic text COLLATE "C" NOT NULL,
  key_hash bigint NOT NULL,
  size integer NOT NULL,
  head text NOT NULL,
  body bytea NOT NULL,
  written_at bigint NOT NULL`;

/** The time, in a form that fails outside the store's own transaction, whose mark is the factor to milliseconds. */
export const markedNow = `(date_part('epoch', statement_timestamp()) * current_setting('redomq.running')::float8)::bigint`;

// Rows die as fast as they are born. Truncating the emptied table would lock out the transactions that send.
const vacuumOften = `WITH (
  autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0,
  vacuum_truncate = false
)`;

/** One transaction, which the first statement lets only one process win. */
export function createPostgres(prefix: string): string[] {
  return [
    `CREATE TABLE ${prefix}schema (
  version integer PRIMARY KEY,
  id text NOT NULL
)`,
    `CREATE TABLE ${prefix}outbox (
  id bigserial,
  ${rowColumns},
  PRIMARY KEY (destination, id)
) ${vacuumOften}`,
    `ALTER TABLE ${prefix}outbox ALTER body SET STORAGE EXTERNAL`,
    // Its plan is kept, even behind a pooler, where a prepared statement would be lost.
    `CREATE PROCEDURE ${prefix}send(text, text, bigint, integer, text, bytea) LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
BEGIN
  INSERT INTO ${prefix}outbox (destination, topic, key_hash, size, head, body, written_at)
  VALUES ($1, $2, $3, $4, $5, $6, ${markedNow});
END
$$`,
    // Rows of a transaction that the user began wait here, and get their place in the outbox only when it commits.
    `CREATE UNLOGGED TABLE ${prefix}joined (
  ${rowColumns}
) ${vacuumOften}`,
    // A scan of the table would take a predicate lock on it, and make serializable transactions conflict.
    `CREATE FUNCTION ${prefix}at_commit() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT SET enable_seqscan = off SET enable_tidscan = on AS $$
BEGIN
  INSERT INTO ${prefix}outbox (destination, topic, key_hash, size, head, body, written_at)
  VALUES (NEW.destination, NEW.topic, NEW.key_hash, NEW.size, NEW.head, NEW.body, NEW.written_at);
  DELETE FROM ${prefix}joined WHERE ctid = NEW.ctid;
  PERFORM pg_notify('${prefix}outbox', NEW.destination);
  RETURN NULL;
END
$$`,
    `CREATE CONSTRAINT TRIGGER ${prefix}at_commit AFTER INSERT ON ${prefix}joined
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION ${prefix}at_commit()`,
    `ALTER TABLE ${prefix}joined ENABLE ALWAYS TRIGGER ${prefix}at_commit`,
    `CREATE TABLE ${prefix}halves (
  token text COLLATE "C" PRIMARY KEY,
  state smallint NOT NULL,
  ${rowColumns}
) ${vacuumOften}`,
    `CREATE INDEX ${prefix}halves_by_age ON ${prefix}halves (destination, state, written_at)`,
    `CREATE TABLE ${prefix}inbox (
  topic text COLLATE "C",
  group_name text COLLATE "C",
  id text COLLATE "C",
  expires_at bigint NOT NULL,
  PRIMARY KEY (topic, group_name, id)
)`,
    `CREATE INDEX ${prefix}inbox_by_expiry ON ${prefix}inbox (expires_at)`,
    `CREATE TABLE ${prefix}relays (
  destination text COLLATE "C",
  id text COLLATE "C",
  expires_at bigint NOT NULL,
  PRIMARY KEY (destination, id)
)`,
    `CREATE TABLE ${prefix}leases (
  destination text COLLATE "C",
  shard integer,
  relay text NOT NULL,
  expires_at bigint NOT NULL,
  PRIMARY KEY (destination, shard)
)`,
    `INSERT INTO ${prefix}schema (version, id) VALUES (${schemaVersion}, gen_random_uuid()::text)`,
  ];
}

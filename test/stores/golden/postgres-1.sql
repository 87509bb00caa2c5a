-- redomq's tables for PostgreSQL, version 1

CREATE TABLE redomq_schema (
  version integer PRIMARY KEY,
  id text NOT NULL
);

CREATE TABLE redomq_outbox (
  id bigserial,
  destination text COLLATE "C" NOT NULL,
  topic text COLLATE "C" NOT NULL,
  key_hash bigint NOT NULL,
  size integer NOT NULL,
  head text NOT NULL,
  body bytea NOT NULL,
  written_at bigint NOT NULL,
  PRIMARY KEY (destination, id)
) WITH (
  autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0,
  vacuum_truncate = false
);

ALTER TABLE redomq_outbox ALTER body SET STORAGE EXTERNAL;

CREATE PROCEDURE redomq_send(text, text, bigint, integer, text, bytea) LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
BEGIN
  INSERT INTO redomq_outbox (destination, topic, key_hash, size, head, body, written_at)
  VALUES ($1, $2, $3, $4, $5, $6, (date_part('epoch', statement_timestamp()) * current_setting('redomq.running')::float8)::bigint);
END
$$;

CREATE UNLOGGED TABLE redomq_joined (
  destination text COLLATE "C" NOT NULL,
  topic text COLLATE "C" NOT NULL,
  key_hash bigint NOT NULL,
  size integer NOT NULL,
  head text NOT NULL,
  body bytea NOT NULL,
  written_at bigint NOT NULL
) WITH (
  autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0,
  vacuum_truncate = false
);

CREATE FUNCTION redomq_at_commit() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT SET enable_seqscan = off SET enable_tidscan = on AS $$
BEGIN
  INSERT INTO redomq_outbox (destination, topic, key_hash, size, head, body, written_at)
  VALUES (NEW.destination, NEW.topic, NEW.key_hash, NEW.size, NEW.head, NEW.body, NEW.written_at);
  DELETE FROM redomq_joined WHERE ctid = NEW.ctid;
  PERFORM pg_notify('redomq_outbox', NEW.destination);
  RETURN NULL;
END
$$;

CREATE CONSTRAINT TRIGGER redomq_at_commit AFTER INSERT ON redomq_joined
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION redomq_at_commit();

ALTER TABLE redomq_joined ENABLE ALWAYS TRIGGER redomq_at_commit;

CREATE TABLE redomq_halves (
  token text COLLATE "C" PRIMARY KEY,
  state smallint NOT NULL,
  destination text COLLATE "C" NOT NULL,
  topic text COLLATE "C" NOT NULL,
  key_hash bigint NOT NULL,
  size integer NOT NULL,
  head text NOT NULL,
  body bytea NOT NULL,
  written_at bigint NOT NULL
) WITH (
  autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000, autovacuum_vacuum_cost_delay = 0,
  vacuum_truncate = false
);

CREATE INDEX redomq_halves_by_age ON redomq_halves (destination, state, written_at);

CREATE TABLE redomq_inbox (
  topic text COLLATE "C",
  group_name text COLLATE "C",
  id text COLLATE "C",
  expires_at bigint NOT NULL,
  PRIMARY KEY (topic, group_name, id)
);

CREATE INDEX redomq_inbox_by_expiry ON redomq_inbox (expires_at);

CREATE TABLE redomq_relays (
  destination text COLLATE "C",
  id text COLLATE "C",
  expires_at bigint NOT NULL,
  PRIMARY KEY (destination, id)
);

CREATE TABLE redomq_leases (
  destination text COLLATE "C",
  shard integer,
  relay text NOT NULL,
  expires_at bigint NOT NULL,
  PRIMARY KEY (destination, shard)
);

INSERT INTO redomq_schema (version, id) VALUES (1, gen_random_uuid()::text);

-- A row that a process of that version left unsent.
INSERT INTO redomq_outbox (destination, topic, key_hash, size, head, body, written_at) VALUES (
  'golden', 'golden', 1, 192,
  '{"version":1,"id":"one","key":"k","timestamp":1700000000000,"properties":{"a":"b"},"topic":{"partitions":2,"autoCreate":true,"maxBodyBytes":1000000,"halfMessages":false,"groups":["g"]}}',
  decode('7b226e223a317d', 'hex'), 1700000000000
);

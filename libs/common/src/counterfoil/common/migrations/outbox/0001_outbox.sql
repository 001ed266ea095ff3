-- A row is a batch of messages for one topic.
CREATE TABLE outbox (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- Whether some service's work waits for these messages. Others may share a later round.
    awaited    boolean NOT NULL DEFAULT true,
    topic      text NOT NULL,
    -- UTF-8 lines of JSON. The first lists each message's [id, type, key, traceparent], and each
    -- line after it is a body.
    messages   bytea COMPRESSION lz4 NOT NULL
) WITH (
    -- Every row is deleted within moments, so vacuum goes by count and never rests. Truncating
    -- the file would take a lock that stalls writers.
    autovacuum_vacuum_scale_factor = 0,
    autovacuum_vacuum_threshold = 1000,
    autovacuum_vacuum_cost_delay = 0,
    vacuum_truncate = off,
    toast.autovacuum_vacuum_scale_factor = 0,
    toast.autovacuum_vacuum_threshold = 1000,
    toast.autovacuum_vacuum_cost_delay = 0,
    toast.vacuum_truncate = off
);

-- NOTIFY serialises the commits that use it, so a writer gives notice only while the relay holds
-- this lock, which it lets go under load. Other writers share the lock until they commit, so the
-- relay cannot begin to listen behind their backs.
CREATE FUNCTION wake_relay() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify(TG_TABLE_SCHEMA, '');
    RETURN NULL;
END $$;

CREATE TRIGGER wake_relay AFTER INSERT ON outbox FOR EACH STATEMENT
    WHEN (NOT pg_try_advisory_xact_lock_shared('outbox'::regclass::integer, 0))
    EXECUTE FUNCTION wake_relay();

DO $$ BEGIN
    EXECUTE format('GRANT USAGE ON SCHEMA %I TO counterfoil_relay', current_schema());
END $$;
GRANT SELECT, DELETE ON outbox TO counterfoil_relay;

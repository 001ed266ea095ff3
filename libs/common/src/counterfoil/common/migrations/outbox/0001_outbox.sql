-- A row is a batch of messages for one topic.
CREATE TABLE outbox (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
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

DO $$ BEGIN
    EXECUTE format('GRANT USAGE ON SCHEMA %I TO counterfoil_relay', current_schema());
END $$;
GRANT SELECT, DELETE ON outbox TO counterfoil_relay;

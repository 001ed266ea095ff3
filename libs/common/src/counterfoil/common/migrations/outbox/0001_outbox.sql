-- A row is a batch of messages for one topic: element n of each array belongs to message n.
CREATE TABLE outbox (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    bytes        integer NOT NULL,
    topic        text NOT NULL,
    message_ids  text[] COMPRESSION lz4 NOT NULL,
    types        text[] COMPRESSION lz4 NOT NULL,
    keys         text[] COMPRESSION lz4 NOT NULL,
    traceparents text[] COMPRESSION lz4 NOT NULL,
    bodies       bytea[] COMPRESSION lz4 NOT NULL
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

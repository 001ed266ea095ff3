CREATE TABLE dead_letter (
    -- Derived from the record, so that a redelivery is parked once.
    id          uuid PRIMARY KEY,
    consumer    text NOT NULL,
    topic       text NOT NULL,
    partition   integer,
    "offset"    bigint,
    key         bytea,
    value       bytea,
    header_names  bytea[] NOT NULL,
    header_values bytea[] NOT NULL,
    cause       text NOT NULL,
    status      text NOT NULL DEFAULT 'parked' CHECK (status IN ('parked', 'replayed', 'discarded')),
    parked_at   timestamptz NOT NULL DEFAULT clock_timestamp(),
    closed_by   text,
    closed_at   timestamptz
);
CREATE INDEX ON dead_letter (status, parked_at, id);

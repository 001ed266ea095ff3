-- While a row here has not ended, the services may disagree about the past. See restores.py.
CREATE TABLE restore (
    id       uuid PRIMARY KEY,
    cause    text NOT NULL,
    began_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    ended_at timestamptz
);
CREATE INDEX ON restore (began_at) WHERE ended_at IS NULL;

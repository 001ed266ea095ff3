-- Not projections: a rebuild leaves these alone.

-- `id` is a hash of the browser's cookie, and `tokens` is encrypted with a key made from it.
CREATE TABLE console_session (
    id bytea PRIMARY KEY,
    subject text NOT NULL,
    tokens bytea NOT NULL,
    ends_at timestamptz NOT NULL,
    used_at timestamptz NOT NULL DEFAULT now(),
    renewing_until timestamptz NOT NULL DEFAULT '-infinity'
);
CREATE INDEX ON console_session (subject, used_at);
CREATE INDEX ON console_session (used_at);

-- What to call the actors that the services record.
CREATE TABLE staff (
    subject text PRIMARY KEY,
    name text NOT NULL,
    version bigint NOT NULL UNIQUE
);

-- The latest business day that the ledger has announced. A sandbox may move it ahead of the calendar.
CREATE TABLE business_day (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    day date NOT NULL
);
INSERT INTO business_day (day) VALUES ('0001-01-01');

-- The ids of each transfer or return that the bank announced before it had settled.
CREATE TABLE bank_announcement (
    payment    uuid NOT NULL,
    message    text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- `ids` is JSON, and `keys` has the same ids in a form that the index can search.
    ids        bytea NOT NULL,
    keys       text[] NOT NULL,
    PRIMARY KEY (payment, message)
);
CREATE INDEX ON bank_announcement USING gin (keys);

-- A confirmation or rejection that came before the announcement that it is about.
CREATE TABLE bank_early_notice (
    -- The SHA-256 of its message, and its place in that message.
    digest     bytea NOT NULL,
    position   integer NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    keys       text[] NOT NULL,
    -- JSON. It holds no personal data.
    notice     bytea NOT NULL,
    PRIMARY KEY (digest, position)
);
CREATE INDEX ON bank_early_notice USING gin (keys);

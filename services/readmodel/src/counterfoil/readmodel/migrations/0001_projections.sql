-- Every projected row belongs to a generation. A rebuild fills a new one beside the live one.
CREATE TABLE generation (
    id       integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    state    text NOT NULL CHECK (state IN ('building', 'live', 'retired', 'removed')),
    rebuild  uuid UNIQUE,
    -- The owners whose replay has not ended yet.
    awaiting text[] NOT NULL DEFAULT '{}',
    actor    text
);
CREATE UNIQUE INDEX ON generation (state) WHERE state IN ('building', 'live');
INSERT INTO generation (state) VALUES ('live');

-- `version` and `gaps` are also the record of which events have been seen.
CREATE TABLE balance (
    version    bigint NOT NULL,
    generation integer,
    decimals   smallint NOT NULL,
    code       text COLLATE "C",
    posted     numeric NOT NULL,
    held       numeric NOT NULL,
    -- The versions below `version` that have not arrived, as [first, last] pairs. NULL if none.
    gaps       jsonb,
    PRIMARY KEY (generation, code)
) WITH (fillfactor = 50);
CREATE INDEX ON balance (generation) WHERE gaps IS NOT NULL;

CREATE TABLE payment (
    id         uuid,
    generation integer,
    version    integer NOT NULL,
    status     text NOT NULL,
    PRIMARY KEY (generation, id)
) WITH (fillfactor = 70);

CREATE TABLE customer (
    id         uuid,
    generation integer,
    PRIMARY KEY (generation, id)
);

-- Sums of balances by account type, of floats, loans, reserves and FX positions, and of what
-- liabilities have held. Customers' accounts are under `deposit`, and not under `liability`.
CREATE TABLE total (
    generation integer,
    currency   text COLLATE "C",
    heading    text,
    decimals   smallint NOT NULL,
    amount     numeric NOT NULL,
    PRIMARY KEY (generation, currency, heading)
) WITH (fillfactor = 50);

CREATE TABLE tally (
    generation integer,
    name       text,
    count      bigint NOT NULL,
    PRIMARY KEY (generation, name)
) WITH (fillfactor = 50);

-- What was recorded in each slot of so many seconds. A series is a tally's name, or a total's
-- currency and heading.
CREATE TABLE trend (
    start      timestamptz,
    generation integer,
    seconds    integer,
    series     text COLLATE "C",
    change     numeric NOT NULL,
    PRIMARY KEY (generation, seconds, start, series)
) WITH (fillfactor = 70);

-- All that the owner committed before `as_of` has been folded in.
CREATE TABLE freshness (
    owner text PRIMARY KEY,
    as_of timestamptz NOT NULL
);

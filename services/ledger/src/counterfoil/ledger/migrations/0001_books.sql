-- One database holds one region's books, so a journal cannot span regions.
CREATE TABLE books (
    region   text PRIMARY KEY,
    -- Raised by a restore from backup, so that consumers can tell that history has forked.
    epoch    integer NOT NULL DEFAULT 1,
    only_row boolean NOT NULL UNIQUE DEFAULT true CHECK (only_row)
);

CREATE TABLE account (
    id           integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    debit_normal boolean NOT NULL,
    opened_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    epoch        integer NOT NULL,
    code         text COLLATE "C" NOT NULL UNIQUE,
    currency     text COLLATE "C" NOT NULL REFERENCES asset,
    region       text NOT NULL REFERENCES books,
    -- The floor that it opened with. NULL is no floor.
    floor        minor_units,
    owner        text,
    actor        text NOT NULL,
    CHECK (split_part(code, '.', -1) = currency)
);

-- A cache of the account and its entries, moved only by the trigger on entry. Half of each page
-- is left free so that an update stays on its page and touches no index.
CREATE TABLE position (
    version      bigint NOT NULL DEFAULT 0,
    account      integer PRIMARY KEY REFERENCES account,
    debit_normal boolean NOT NULL,
    currency     text COLLATE "C" NOT NULL,
    balance      minor_units NOT NULL DEFAULT 0,
    held         minor_units NOT NULL DEFAULT 0,
    floor        minor_units
) WITH (fillfactor = 50);

-- The one key for ids. Each table of outcomes claims its ids here, by trigger.
CREATE TABLE outcome (
    id      uuid PRIMARY KEY,
    -- NULL when the outcome is not a journal.
    journal bigint
);

CREATE SEQUENCE journal_number;

-- The hot tables have no foreign keys: their triggers check a whole statement for less.
CREATE TABLE journal (
    -- A compact key. Numbers do not commit in order, so this is never a cursor.
    number         bigint PRIMARY KEY DEFAULT nextval('journal_number'),
    recorded_at    timestamptz NOT NULL,
    id             uuid NOT NULL,
    effective_date date NOT NULL,
    epoch          integer NOT NULL,
    lines          smallint NOT NULL CONSTRAINT two_entries_or_more CHECK (lines >= 2),
    fingerprint    bytea NOT NULL,
    kind           text NOT NULL,
    actor          text NOT NULL,
    -- The service that made it, and alone may reverse it. NULL for HTTP callers.
    owner          text,
    operation_id   uuid,
    reverses       uuid,
    metadata       jsonb
);
CREATE UNIQUE INDEX journal_reversed_once ON journal (reverses) WHERE reverses IS NOT NULL;

CREATE TABLE entry (
    journal  bigint NOT NULL,
    -- The account's version and balance after this entry.
    version  bigint NOT NULL,
    account  integer NOT NULL,
    line     smallint NOT NULL,
    debit    boolean NOT NULL,
    amount   minor_units NOT NULL CONSTRAINT positive_amount CHECK (amount > 0),
    balance  minor_units NOT NULL,
    currency text COLLATE "C" NOT NULL,
    PRIMARY KEY (account, version),
    UNIQUE (journal, line)
);

CREATE TABLE refusal (
    id          uuid PRIMARY KEY,
    recorded_at timestamptz NOT NULL,
    epoch       integer NOT NULL,
    -- NULL for a voided id, which refuses every request.
    fingerprint bytea,
    code        text NOT NULL,
    detail      text NOT NULL,
    actor       text NOT NULL,
    owner       text,
    operation_id uuid
);

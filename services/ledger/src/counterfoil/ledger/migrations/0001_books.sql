-- One database holds one region's books, so a journal cannot span regions.
CREATE TABLE books (
    region   text PRIMARY KEY,
    -- Raised by a restore from backup, so that consumers can tell that history has forked.
    epoch    integer NOT NULL DEFAULT 1,
    -- The business day, the last day that has been run, and the last that takes no more journals.
    day      date NOT NULL,
    finished_through date,
    closed_through   date,
    only_row boolean NOT NULL UNIQUE DEFAULT true CHECK (only_row)
);

-- Every record in the books takes a number from here. For one account they rise with its versions,
-- but across accounts they do not commit in order: see horizon.py before using one as a cursor.
CREATE SEQUENCE record_number;

CREATE TABLE account (
    number       bigint NOT NULL UNIQUE DEFAULT nextval('record_number'),
    opened_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    id           integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    epoch        integer NOT NULL,
    debit_normal boolean NOT NULL,
    code         text COLLATE "C" NOT NULL UNIQUE,
    currency     text COLLATE "C" NOT NULL,
    region       text NOT NULL,
    -- The floor that it opened with. NULL is no floor.
    floor        minor_units,
    owner        text,
    actor        text NOT NULL,
    metadata     jsonb,
    -- The product that it opened with.
    product      text,
    CHECK (split_part(code, '.', -1) = currency)
);
CREATE INDEX ON account USING gin (metadata jsonb_path_ops) WHERE metadata IS NOT NULL;

-- A cache of the account's entries and changes, moved only by their triggers. Half of each page is
-- left free so that an update stays on its page and touches no index.
CREATE TABLE position (
    version      bigint NOT NULL DEFAULT 0,
    account      integer PRIMARY KEY,
    debit_normal boolean NOT NULL,
    currency     text COLLATE "C" NOT NULL,
    status       text COLLATE "C" NOT NULL DEFAULT 'open',
    balance      minor_units NOT NULL DEFAULT 0,
    held         minor_units NOT NULL DEFAULT 0,
    floor        minor_units
) WITH (fillfactor = 50);

-- The one key for ids. Journals, changes, batches and refusals claim theirs here, by trigger.
CREATE TABLE outcome (
    id     uuid PRIMARY KEY,
    number bigint NOT NULL
);

-- The hot tables have no foreign keys: their triggers check a whole statement for less.
CREATE TABLE journal (
    number         bigint PRIMARY KEY WITH (fillfactor = 100) DEFAULT nextval('record_number'),
    recorded_at    timestamptz NOT NULL,
    id             uuid NOT NULL,
    effective_date date NOT NULL,
    epoch          integer NOT NULL,
    lines          smallint NOT NULL CONSTRAINT two_entries_or_more CHECK (lines >= 2),
    fingerprint    bytea NOT NULL,
    kind           text COLLATE "C" NOT NULL,
    actor          text NOT NULL,
    -- The service that made it, and alone may reverse it. NULL for HTTP callers.
    owner          text,
    operation_id   uuid,
    reverses       uuid,
    captures       uuid,
    metadata       jsonb
);
CREATE UNIQUE INDEX journal_reversed_once ON journal (reverses) WHERE reverses IS NOT NULL;
CREATE UNIQUE INDEX hold_captured_once ON journal (captures) WHERE captures IS NOT NULL;
-- For search. A plain transfer pays for none of these.
CREATE INDEX ON journal (operation_id) WHERE operation_id IS NOT NULL;
CREATE INDEX ON journal (kind, number) WHERE kind NOT IN ('transfer', 'journal', 'payment');
CREATE INDEX ON journal USING gin (metadata jsonb_path_ops) WHERE metadata IS NOT NULL;

CREATE TABLE entry (
    journal        bigint NOT NULL,
    -- `version`, `balance` and `held` are the account's after this entry.
    version        bigint NOT NULL,
    account        integer NOT NULL,
    effective_date date NOT NULL,
    line           smallint NOT NULL,
    debit          boolean NOT NULL,
    amount         minor_units NOT NULL CONSTRAINT positive_amount CHECK (amount > 0),
    balance        minor_units NOT NULL,
    held           minor_units NOT NULL,
    currency       text COLLATE "C" NOT NULL,
    PRIMARY KEY (account, version)
);
-- With `line` in it, this would be half as large again. The trigger keeps a journal's lines apart.
CREATE INDEX ON entry (journal) WITH (fillfactor = 100, deduplicate_items = off);

-- Every change to an account that is not an entry. The two share the account's versions.
CREATE TABLE account_change (
    number       bigint PRIMARY KEY DEFAULT nextval('record_number'),
    recorded_at  timestamptz NOT NULL,
    version      bigint NOT NULL,
    account      integer NOT NULL,
    epoch        integer NOT NULL,
    id           uuid NOT NULL,
    fingerprint  bytea NOT NULL,
    cause        text NOT NULL CHECK (cause IN ('held', 'released', 'expired', 'control')),
    actor        text NOT NULL,
    owner        text,
    -- The account after this change.
    balance      minor_units NOT NULL,
    held         minor_units NOT NULL,
    floor        minor_units,
    status       text NOT NULL CHECK (status IN ('open', 'frozen_debits', 'frozen', 'closed')),
    -- For a control.
    reason       text,
    -- For a hold. The row whose cause is 'held' is the hold itself.
    hold         uuid,
    amount       minor_units CONSTRAINT positive_amount CHECK (amount > 0),
    expires_at   timestamptz,
    kind         text,
    operation_id uuid,
    metadata     jsonb,
    UNIQUE (account, version),
    CHECK (num_nulls(hold, amount, kind) = CASE cause WHEN 'control' THEN 3 ELSE 0 END),
    CHECK (cause <> 'held' OR hold = id)
);
CREATE INDEX ON account_change (account, recorded_at, expires_at) WHERE cause = 'expired';
CREATE UNIQUE INDEX hold_ended_once ON account_change (hold) WHERE cause IN ('released', 'expired');

-- A cache of the holds that have not ended, kept by the triggers.
CREATE TABLE open_hold (
    id         uuid PRIMARY KEY,
    version    bigint NOT NULL,
    expires_at timestamptz,
    account    integer NOT NULL,
    amount     minor_units NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000);
CREATE INDEX ON open_hold (account, version);
CREATE INDEX ON open_hold (account, expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX ON open_hold (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE atomic_batch (
    number      bigint PRIMARY KEY DEFAULT nextval('record_number'),
    recorded_at timestamptz NOT NULL,
    id          uuid NOT NULL,
    epoch       integer NOT NULL,
    fingerprint bytea NOT NULL,
    actor       text NOT NULL,
    owner       text,
    journals    uuid[] NOT NULL
);

CREATE TABLE refusal (
    number       bigint PRIMARY KEY DEFAULT nextval('record_number'),
    recorded_at  timestamptz NOT NULL,
    id           uuid NOT NULL,
    epoch        integer NOT NULL,
    -- NULL for a voided id, which refuses every request.
    fingerprint  bytea,
    code         text NOT NULL,
    detail       text NOT NULL,
    actor        text NOT NULL,
    owner        text,
    operation_id uuid
);

-- A link in the hash chain, covering the records after the last link's, up to `through`.
CREATE TABLE seal (
    seal      bigint PRIMARY KEY,
    through   bigint NOT NULL,
    -- How many records the chain covers, up to here.
    records   bigint NOT NULL,
    sealed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    digest    bytea NOT NULL,
    hash      bytea NOT NULL,
    -- Each record's id and the start of its digest, so that a change to one can be named.
    manifest  bytea NOT NULL
);
ALTER TABLE seal ALTER manifest SET STORAGE EXTERNAL;

-- These two make reads by date quick, and can be emptied together at any time. See snapshots.py.
CREATE TABLE snapshot (
    account integer,
    node    integer,
    days    date[] COMPRESSION lz4 NOT NULL,
    -- Debits less credits, effective up to the day at the same index.
    totals  numeric[] COMPRESSION lz4 NOT NULL,
    PRIMARY KEY (account, node)
);
CREATE TABLE snapshot_day (
    account integer,
    day     date,
    block   integer,
    -- Where in the block that day's entries are.
    places  smallint[] NOT NULL,
    PRIMARY KEY (account, day, block)
);

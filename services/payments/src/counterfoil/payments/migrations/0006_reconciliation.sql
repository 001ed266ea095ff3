-- A float account that is reconciled, and its settings.
CREATE TABLE reconciled (
    number      integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    code        text COLLATE "C" NOT NULL UNIQUE,
    currency    text COLLATE "C" NOT NULL,
    -- What the bank's statements call it.
    identifiers text[] NOT NULL DEFAULT '{}',
    grace_days  integer NOT NULL DEFAULT 2,
    match_days  integer NOT NULL DEFAULT 3,
    profile     jsonb
);

-- How far its entries have been copied from the ledger. It is apart from the settings so that
-- loading a statement never holds up the consumer of the ledger's events.
CREATE TABLE ledger_copy (
    account integer PRIMARY KEY,
    version bigint NOT NULL DEFAULT 0,
    epoch   integer,
    -- The ledger's own balance at that version, and its business day.
    balance minor_units NOT NULL DEFAULT 0,
    day     date
);

-- The ledger has answered this request for entries. Whoever asked takes the row away.
CREATE TABLE ledger_answer (
    id   uuid PRIMARY KEY,
    at   timestamptz NOT NULL DEFAULT now(),
    more boolean NOT NULL
);

CREATE TABLE statement (
    -- It follows from the account and the content.
    id          uuid PRIMARY KEY,
    number      integer GENERATED ALWAYS AS IDENTITY UNIQUE,
    received_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    account     integer NOT NULL,
    sender      text NOT NULL,
    door        text NOT NULL CHECK (door IN ('upload', 'sftp')),
    format      text NOT NULL,
    -- The bank's own id for it.
    label       text,
    first_day   date,
    last_day    date,
    opening     minor_units,
    closing     minor_units,
    lines       integer NOT NULL,
    -- The lines that an earlier statement had brought already.
    known       integer NOT NULL,
    adds_up     boolean,
    problems    text[] NOT NULL
);
CREATE INDEX ON statement (account, last_day);
CREATE INDEX ON statement (received_at, id);

-- One side's record of a movement: an entry of ours, or a line of the bank's. Each detail of a
-- batched line is an item, and the line itself is not.
CREATE TABLE item (
    number       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- The lowest number among the items that it is matched with, itself included.
    match        bigint,
    -- Shared by the details of one line, or by entries whose journals have one reference.
    batch        bigint,
    account      integer NOT NULL,
    day          date NOT NULL,
    ours         boolean NOT NULL,
    -- Money in is positive.
    amount       minor_units NOT NULL,
    currency     text COLLATE "C" NOT NULL,
    rule         text,
    -- Digests of whatever could be a reference: see references.py.
    keys         bigint[] NOT NULL,
    reference    text,
    -- Its reference names something that is matched with another.
    twin         bigint,
    -- For an entry.
    journal      uuid,
    reverses     uuid,
    payment      uuid,
    kind         text,
    -- For a line. `total` and what follows are of the whole line, and only on its first detail.
    statement    integer,
    place        integer,
    total        minor_units,
    bank_key     bigint,
    digest       bigint,
    -- Null unless it is a batch.
    line_keys    bigint[],
    -- Personal data, erased after its retention.
    counterparty text,
    remittance   text
);
CREATE INDEX item_open ON item (account, number) WHERE match IS NULL;
CREATE INDEX item_by_day ON item (account, day);
CREATE INDEX item_by_match ON item (match) WHERE match IS NOT NULL;
CREATE INDEX item_accepted ON item (account) WHERE rule = 'accepted';
CREATE INDEX item_to_erase ON item (day) WHERE counterparty IS NOT NULL OR remittance IS NOT NULL;

-- The days on which items have been added since the last run.
CREATE TABLE item_news (
    account   integer NOT NULL,
    first_day date NOT NULL,
    last_day  date NOT NULL
);

CREATE TABLE reconciliation_run (
    ended_at timestamptz NOT NULL,
    -- What it depended on, if it found nothing to do.
    basis    text,
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row)
);

CREATE TABLE break (
    id        uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    number    bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    line      bigint,
    entry     bigint,
    opened_at timestamptz NOT NULL DEFAULT now(),
    ended_at  timestamptz,
    account   integer NOT NULL,
    -- Its age runs from here.
    day       date NOT NULL,
    kind      text NOT NULL,
    status    text NOT NULL DEFAULT 'open' CHECK (status IN ('open', 'cleared', 'resolved')),
    owner     text,
    ended_by  text,
    reason    text,
    journal   uuid,
    CHECK (num_nonnulls(line, entry) > 0)
);
CREATE INDEX ON break (status, number);

-- What a person decided, under the id of the request.
CREATE TABLE decision (
    id          uuid PRIMARY KEY,
    at          timestamptz NOT NULL DEFAULT now(),
    -- The match that it made, or the statement that it withdrew.
    match       bigint,
    statement   uuid,
    fingerprint bytea NOT NULL,
    actor       text NOT NULL,
    reason      text NOT NULL
);

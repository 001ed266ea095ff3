-- A payment is a saga, and this row is its state.
CREATE TABLE payment (
    id          uuid PRIMARY KEY,
    -- The order of acceptance.
    number      bigint GENERATED ALWAYS AS IDENTITY,
    created_at  timestamptz NOT NULL,
    changed_at  timestamptz NOT NULL,
    -- When to send an unanswered command again, or to begin a scheduled payment.
    due_at      timestamptz,
    parent      uuid,
    reference   text COLLATE "C" NOT NULL UNIQUE,
    kind        text NOT NULL,
    rail        text,
    status      text NOT NULL,
    code        text,
    -- The frozen account that keeps its money in suspense.
    waits_on    text,
    fingerprint bytea NOT NULL,
    traceparent text NOT NULL,
    -- JSON, both. `body` is the payment as the API shows it.
    marks       bytea,
    body        bytea NOT NULL
);
CREATE INDEX ON payment (created_at, id);
CREATE INDEX ON payment (status, created_at, id) WHERE status <> 'completed';
CREATE INDEX ON payment (code, created_at, id) WHERE code IS NOT NULL;
CREATE INDEX ON payment (kind, created_at, id) WHERE kind <> 'internal';
CREATE INDEX ON payment (rail, created_at, id) WHERE rail IS NOT NULL;
-- Other payments are found through their journals, so only a failure pays for an index by account.
CREATE FUNCTION customer_account(body bytea) RETURNS text LANGUAGE sql IMMUTABLE
    RETURN substring(encode(body, 'escape') FROM '"(?:source|destination)":"(liability[.]customer[.][^"]+)"');
CREATE INDEX ON payment (customer_account(body), created_at, id) WHERE status = 'failed';
CREATE INDEX ON payment (parent) WHERE parent IS NOT NULL;
CREATE INDEX ON payment (waits_on) WHERE waits_on IS NOT NULL;
CREATE INDEX ON payment (due_at, number) WHERE due_at IS NOT NULL;

-- The bank's own accounts that the ledger has said are open.
CREATE TABLE system_account (code text PRIMARY KEY);

-- These two tables hold personal data, which is erased after its retention.
CREATE TABLE party (
    -- A payment's, or the hold's of a quote.
    id         uuid PRIMARY KEY,
    -- Its retention runs from here. For a quote, this is its expiry.
    created_at timestamptz NOT NULL DEFAULT now(),
    erased     boolean NOT NULL DEFAULT false,
    parties    bytea NOT NULL,
    -- The references in `parties`, in capitals, to be found by. Most payments have none.
    known_as   jsonb
);
CREATE INDEX ON party USING gin (known_as jsonb_path_ops) WHERE known_as IS NOT NULL;
CREATE INDEX ON party (created_at) WHERE NOT erased;

CREATE TABLE trail (
    payment uuid NOT NULL,
    number  bigint GENERATED ALWAYS AS IDENTITY,
    at      timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- The id of the resolution that this records.
    request uuid UNIQUE,
    actor   text NOT NULL,
    summary text NOT NULL,
    body    text,
    PRIMARY KEY (payment, number)
);
CREATE INDEX ON trail (at) WHERE body IS NOT NULL;

-- The save-point of a call to a rail. `sends` rises, and commits, before each copy leaves.
CREATE TABLE dispatch (
    key           uuid PRIMARY KEY,
    payment       uuid NOT NULL UNIQUE,
    created_at    timestamptz NOT NULL DEFAULT clock_timestamp(),
    first_sent_at timestamptz,
    last_sent_at  timestamptz,
    -- Null once it is decided or parked.
    due_at        timestamptz DEFAULT clock_timestamp(),
    sends         integer NOT NULL DEFAULT 0,
    tries         integer NOT NULL DEFAULT 0,
    -- The other side has it, so the next try is a question.
    heard         boolean NOT NULL DEFAULT false,
    -- They have said so at some time, so "never received" cannot be the whole truth.
    once_heard    boolean NOT NULL DEFAULT false,
    -- They have said how much moved, and any difference is booked.
    counted       boolean NOT NULL DEFAULT false,
    -- No copy has left for a whole lifetime of its key, so none can still be on its way.
    lapsed        boolean NOT NULL DEFAULT false,
    by_person     boolean NOT NULL DEFAULT false,
    rail          text NOT NULL,
    action        text NOT NULL,
    verdict       text CHECK (verdict IN ('settled', 'rejected'))
);
CREATE INDEX ON dispatch (rail, due_at) WHERE due_at IS NOT NULL;

-- Corridors and rates. None is changed: the newest with a name is the one in force.
CREATE TABLE term (
    id          uuid PRIMARY KEY,
    number      bigint GENERATED ALWAYS AS IDENTITY,
    created_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- Such as "rate EUR KES".
    name        text COLLATE "C" NOT NULL,
    fingerprint bytea NOT NULL,
    body        bytea NOT NULL
);
CREATE INDEX ON term (name, number);
CREATE INDEX ON term (created_at, id) WHERE starts_with(name, 'rate ');
CREATE INDEX ON term (created_at, id) WHERE NOT starts_with(name, 'rate ');

CREATE TABLE quote (
    id          uuid PRIMARY KEY,
    payment     uuid,
    created_at  timestamptz NOT NULL,
    resend_at   timestamptz NOT NULL DEFAULT clock_timestamp() + interval '5 seconds',
    status      text NOT NULL DEFAULT 'pending'
        CHECK (status IN ('pending', 'open', 'refused', 'used', 'released')),
    code        text,
    detail      text,
    fingerprint bytea NOT NULL,
    traceparent text NOT NULL,
    body        bytea NOT NULL
);
CREATE INDEX ON quote (created_at, id);
CREATE INDEX ON quote (resend_at) WHERE status = 'pending';

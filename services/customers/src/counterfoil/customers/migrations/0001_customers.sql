CREATE TABLE customer (
    id          uuid PRIMARY KEY,
    reference   text COLLATE "C" NOT NULL UNIQUE,
    -- The home region, whose ledger holds this customer's accounts.
    region      text NOT NULL,
    -- It is made from the first name and email, so it is erased with them.
    fingerprint bytea,
    created_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    version     integer NOT NULL DEFAULT 1,
    name        text NOT NULL,
    -- The name as it is searched, and as personal. See names.py.
    folded      text COLLATE "C" NOT NULL,
    email       text,
    erased_at   timestamptz
);
CREATE INDEX ON customer (created_at, id);

-- pg_trgm would do, but it needs the right to create extensions.
CREATE FUNCTION trigrams(text) RETURNS text[] LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN array(SELECT substr($1, at, 3) FROM generate_series(1, length($1) - 2) at);
-- Every search reads the whole pending list, so it is kept short.
CREATE INDEX customer_by_name ON customer USING gin (trigrams(folded))
    WITH (gin_pending_list_limit = 256);

-- The planner's statistics would keep sample values, which an erasure could not reach.
ALTER TABLE customer
    ALTER name SET STATISTICS 0, ALTER folded SET STATISTICS 0,
    ALTER email SET STATISTICS 0, ALTER fingerprint SET STATISTICS 0;
ALTER INDEX customer_by_name ALTER 1 SET STATISTICS 0;

-- Who made each version of a customer. It holds no personal data.
CREATE TABLE customer_change (
    customer uuid REFERENCES customer,
    version  integer,
    actor    text NOT NULL,
    made_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    erased   boolean NOT NULL DEFAULT false,
    PRIMARY KEY (customer, version)
);
CREATE INDEX ON customer_change (made_at, customer);

CREATE TABLE account (
    id             uuid PRIMARY KEY,
    customer       uuid NOT NULL REFERENCES customer,
    code           text COLLATE "C" NOT NULL UNIQUE,
    currency       text NOT NULL,
    product        text,
    sort_code      text NOT NULL,
    account_number text NOT NULL CHECK (account_number ~ '^[0-9]{8}$'),
    status         text NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'open', 'failed')),
    detail         text,
    actor          text NOT NULL,
    traceparent    text NOT NULL,
    created_at     timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- When to ask the ledger again if it has not answered.
    resend_at      timestamptz NOT NULL DEFAULT clock_timestamp() + interval '5 seconds',
    UNIQUE (sort_code, account_number)
);
CREATE INDEX ON account (created_at, id);
CREATE INDEX ON account (customer, created_at, id);
CREATE INDEX ON account (resend_at) WHERE status = 'pending';

CREATE TABLE loan (
    id          uuid PRIMARY KEY,
    customer    uuid NOT NULL REFERENCES customer,
    -- Its own account in the ledger, and the borrower's that it is paid into.
    account     text COLLATE "C" NOT NULL UNIQUE,
    destination text COLLATE "C" NOT NULL REFERENCES account (code),
    -- In major units, with the currency's decimals.
    amount      numeric NOT NULL CHECK (amount > 0),
    currency    text NOT NULL,
    product     text NOT NULL,
    status      text NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'paid_out', 'failed')),
    -- The payment's id, from when the account is open.
    payout      uuid UNIQUE,
    code        text,
    detail      text,
    actor       text NOT NULL,
    traceparent text NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT clock_timestamp(),
    -- When this service heard the outcome, which is after the ledger committed it.
    ended_at    timestamptz,
    -- When to ask again if it has not ended.
    resend_at   timestamptz NOT NULL DEFAULT clock_timestamp() + interval '5 seconds',
    CHECK ((status = 'pending') = (ended_at IS NULL))
);
CREATE INDEX ON loan (created_at, id);
CREATE INDEX ON loan (customer, created_at, id);
CREATE INDEX ON loan (resend_at) WHERE status = 'pending';
CREATE INDEX ON loan (currency, coalesce(ended_at, 'infinity')) WHERE status <> 'failed';

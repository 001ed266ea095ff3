-- A payment is a saga, and this row is its state.
CREATE TABLE payment (
    id          uuid PRIMARY KEY,
    -- The id of its command to the ledger, and so of its journal.
    step        uuid NOT NULL,
    created_at  timestamptz NOT NULL,
    ended_at    timestamptz,
    -- When to send the command again if it is still unanswered.
    resend_at   timestamptz NOT NULL DEFAULT clock_timestamp() + interval '5 seconds',
    version     integer NOT NULL DEFAULT 1,
    decimals    smallint NOT NULL,
    reference   text COLLATE "C" NOT NULL UNIQUE,
    fingerprint bytea NOT NULL,
    source      text NOT NULL,
    destination text NOT NULL,
    amount      minor_units NOT NULL CHECK (amount > 0),
    metadata    jsonb,
    status      text NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'completed', 'failed')),
    code        text,
    detail      text,
    actor       text NOT NULL,
    traceparent text NOT NULL
);
CREATE INDEX payment_by_time ON payment (created_at, id);
CREATE INDEX payment_by_status ON payment (status, created_at, id) WHERE status <> 'completed';
CREATE INDEX payment_to_resend ON payment (resend_at) WHERE status = 'pending';

-- The entries of the pooled suspense accounts, by case. See projections/suspense.py.
CREATE TABLE suspense_entry (
    version    bigint,
    -- When it was recorded, in seconds since 1970.
    second     bigint NOT NULL,
    generation integer,
    currency   text COLLATE "C",
    operation  uuid,
    -- Credits are positive. `balance` and `unpaid` are the account's after it.
    change     numeric NOT NULL,
    balance    numeric NOT NULL,
    unpaid     numeric NOT NULL DEFAULT 0,
    -- What this entry has added to its total.
    netted     numeric NOT NULL DEFAULT 0,
    PRIMARY KEY (generation, currency, version)
);
CREATE INDEX ON suspense_entry (generation, operation) WHERE operation IS NOT NULL;

-- Payments that may have had entries in suspense before that table existed. Their later entries
-- would look like whole cases, so they are taken to belong to none.
CREATE TABLE partial_case (
    generation integer,
    operation  uuid,
    PRIMARY KEY (generation, operation)
);
INSERT INTO partial_case
SELECT generation, id FROM payment WHERE status NOT IN ('completed', 'failed');

-- Totals whose headings begin with `overdrawn.` sum the balances that are below zero. Earlier
-- balances were not kept, so the trends have these begin now.
WITH overdrawn AS (
    INSERT INTO total (generation, currency, heading, decimals, amount)
    SELECT generation, split_part(code, '.', -1), 'overdrawn.' || part, max(decimals), -sum(posted)
    FROM balance, LATERAL (
        SELECT CASE
            WHEN starts_with(code, 'liability.customer.') THEN 'deposit'
            WHEN starts_with(code, 'liability.clearing.')
                THEN 'clearing.' || split_part(code, '.', 3)
            WHEN starts_with(code, 'liability.') THEN 'liability'
            WHEN code ~ '^asset\.(float|loan|reserve)\.' THEN split_part(code, '.', 2)
        END AS part
    ) kind
    WHERE posted < 0 AND part IS NOT NULL GROUP BY 1, 2, 3
    RETURNING *
)
INSERT INTO trend (start, generation, seconds, series, change)
SELECT date_bin(make_interval(secs => seconds), now(), 'epoch'), generation, seconds,
       currency || '.' || heading, amount
FROM overdrawn, unnest(ARRAY[5, 1800, 86400]) AS seconds;

-- The daily totals also keep what a heading's accounts are overdrawn by. See days/overdrafts.py.
-- They are a cache, so they are emptied here, and the ledger folds every journal into them again.
DELETE FROM folded;
TRUNCATE day_total;
-- The day's change in the sum of the balances that are on the wrong side.
ALTER TABLE day_total ADD overdrawn numeric NOT NULL;
-- No folded entry is dated later than this, unless its account is in `day_balance`.
ALTER TABLE folded ADD latest_day date NOT NULL DEFAULT '-infinity';
INSERT INTO folded (through) VALUES (0);

-- A cache: the closing balance on each day with entries, of each account that may be overdrawn on
-- some date.
CREATE TABLE day_balance (
    account integer,
    day     date,
    balance numeric NOT NULL,
    PRIMARY KEY (account, day)
);

-- A cache: the entries of the pooled suspense accounts, by case. See days/suspense.py.
CREATE TABLE suspense_entry (
    version   bigint,
    account   integer,
    day       date NOT NULL,
    operation uuid,
    -- Credits are positive. `balance` and `unpaid` are the account's after it, in date order.
    change    numeric NOT NULL,
    balance   numeric NOT NULL,
    unpaid    numeric NOT NULL,
    -- What this entry has added to `day_total.overdrawn`.
    netted    numeric NOT NULL,
    PRIMARY KEY (account, day, version)
);
CREATE INDEX ON suspense_entry (account, operation) WHERE operation IS NOT NULL;

-- The reserve's interest is worked out afresh from its first day. The days that have been accrued
-- keep the requirement that they had, which was net of overdrafts, so their interest stands.
ALTER TABLE business_day ADD nets_overdrafts boolean NOT NULL DEFAULT false;
UPDATE business_day SET nets_overdrafts = true
WHERE finished_at IS NOT NULL OR day <= (SELECT max(day) FROM accrual WHERE is_reserve);

-- How many times this payment's saga has been published on `payments.recovery`. Its flags change
-- without a new `version`, so recovery compares this number to find which state is the later one.
ALTER TABLE payment ADD revision integer NOT NULL DEFAULT 0;

-- Steps that a restored row began, although its payment had ended in the lost time. Their commands
-- wait at the held ledger, and `recover` voids their ids before it lets the ledger go.
CREATE TABLE abandoned_step (
    id      uuid PRIMARY KEY,
    payment uuid NOT NULL
);

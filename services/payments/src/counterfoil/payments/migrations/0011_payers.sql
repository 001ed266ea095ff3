-- A rail that sends the payer's name is not called until `party` holds the right one.
ALTER TABLE dispatch
    ADD payer_named boolean NOT NULL DEFAULT false,
    -- How often the customers service has been asked for it.
    ADD payer_queries integer NOT NULL DEFAULT 0;

-- Every copy of a message is the same, so one that may have left keeps the name that it had.
UPDATE dispatch SET payer_named = true WHERE sends > 0 AND verdict IS NULL;

-- The sweep drives these once more, which tells the ledger that they are under way.
UPDATE payment SET due_at = now()
WHERE status <> 'completed' AND rail IS NOT NULL
  AND (status = 'needs_attention' OR status = 'pending' AND kind <> 'payout')
  AND position('"steps":[]'::bytea IN body) = 0;

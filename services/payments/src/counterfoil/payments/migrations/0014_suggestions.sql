-- Whether a match by amount and date alone stands without a person's confirmation.
ALTER TABLE reconciled ADD auto_confirm boolean NOT NULL DEFAULT false;

-- A match's number is never used again, so a request that names one means what its sender saw.
-- Earlier matches took the number of their first item.
CREATE SEQUENCE match_number OWNED BY item.match;
SELECT setval('match_number', last_value) FROM item_number_seq;

-- The item's match waits for a person to confirm it.
ALTER TABLE item ADD suggested boolean NOT NULL DEFAULT false;

-- Nobody confirmed the earlier matches by amount and date, except by resolving a break with the
-- very journal that a run had matched it with.
SET LOCAL enable_seqscan = on;
UPDATE item SET suggested = true
WHERE rule = 'amount_and_date' AND NOT EXISTS (
    SELECT FROM break
    JOIN item own ON own.number = coalesce(break.line, break.entry)
    JOIN item correction ON (correction.match, correction.journal) = (own.match, break.journal)
    WHERE break.ended_by IS NOT NULL AND own.match = item.match
);
CREATE INDEX item_suggested ON item (match) WHERE suggested;

-- The entries that may have ended a break, for when one of them is reversed.
CREATE INDEX item_correction ON item (journal)
    WHERE ours AND (rule IN ('journal', 'accepted') OR reference ILIKE 'BRK-%');

-- The items of each match that was undone. No rule puts two of them together again.
CREATE TABLE undone_item (
    match bigint,
    item  bigint,
    rule  text NOT NULL,
    PRIMARY KEY (match, item)
);
CREATE INDEX ON undone_item (item);

-- The suggestions that a decision confirmed.
ALTER TABLE decision ADD confirmed bigint[];

-- Our entries from before a restore, which the ledger has not listed again since.
CREATE TABLE stale_entry (
    item    bigint PRIMARY KEY,
    account integer NOT NULL,
    journal uuid NOT NULL,
    day     date NOT NULL,
    amount  minor_units NOT NULL
);
CREATE INDEX ON stale_entry (account, journal);

-- An approved proposal that names a break, from the ledger's question until a run has seen its
-- journal or the ledger has refused it.
CREATE TABLE correction (
    proposal uuid PRIMARY KEY,
    -- The id of the question, which the answer repeats.
    question uuid NOT NULL,
    break    bigint NOT NULL,
    journal  uuid NOT NULL,
    reverses uuid,
    -- By account, the minor units that the journal would add.
    amounts  jsonb NOT NULL,
    -- Whether the ledger waits for an answer.
    due      boolean NOT NULL DEFAULT true,
    -- Whether the journal may post, and will change the break's account.
    allowed  boolean NOT NULL DEFAULT false,
    posted   boolean NOT NULL DEFAULT false
);

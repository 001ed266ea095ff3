-- The approved proposal that payments has been asked about, for each break that has one. The key
-- makes other proposals for that break wait, so that payments sees this one's journal first.
CREATE TABLE break_check (
    break    bigint PRIMARY KEY,
    -- The answer repeats this id. An answer from before a restore no longer counts.
    id       uuid NOT NULL UNIQUE DEFAULT gen_random_uuid(),
    epoch    integer NOT NULL,
    proposal uuid NOT NULL UNIQUE,
    asked_at timestamptz NOT NULL DEFAULT '-infinity'
);

-- The proposals from before they had events. The ledger publishes each once, and deletes its row.
CREATE TABLE unpublished_proposal (id uuid PRIMARY KEY);
INSERT INTO unpublished_proposal SELECT id FROM proposal;

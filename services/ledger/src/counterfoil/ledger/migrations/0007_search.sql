-- A cache: what the entries of each 512 records have in them. See journals/blocks.py.
CREATE TABLE journal_block (
    block    bigint,
    currency text COLLATE "C",
    -- Their effective dates, in order.
    days     date[] NOT NULL,
    smallest numeric NOT NULL,
    largest  numeric NOT NULL,
    -- Their amounts modulo a prime, in order.
    residues smallint[] NOT NULL,
    PRIMARY KEY (block, currency)
);

-- For accounts by status. An index on `position` would be paid for by every transfer.
CREATE INDEX ON account_change (status, account) WHERE cause = 'control';

-- The files that a statement came in, by the SHA-256 of their bytes.
CREATE TABLE statement_file (
    digest    bytea,
    statement uuid REFERENCES statement ON DELETE CASCADE,
    PRIMARY KEY (digest, statement)
);
CREATE INDEX ON statement_file (statement);

-- What the statement calls its account.
ALTER TABLE statement ADD identifier text;
ALTER TABLE reconciled
    -- The one among `identifiers` that came from a statement, and not from a person.
    ADD learned text,
    -- A statement from before this time may have been read with another profile.
    ADD profile_changed_at timestamptz;

-- The audit trail says when settings were saved, but not which. An identifier was learned if nobody
-- ever saved any, or if the account's row was last written by a transaction that loaded a statement.
-- A row's `xmin` is the transaction that wrote it. A restore gives all rows the same one, and then
-- only the first test can hold.
SET LOCAL enable_seqscan = on;
CREATE TEMP TABLE earlier ON COMMIT DROP AS
SELECT number, reconciled.xmin AS writer, saved.at AS saved_at, withdrawn,
       CASE WHEN saved.at IS NULL OR (loaded.wrote AND NOT saved.wrote) THEN identifiers[1] END
           AS learned
FROM reconciled, LATERAL (
    SELECT max(at) AS at, bool_or(deed.xmin = reconciled.xmin) AS wrote FROM deed
    WHERE kind = 'reconciliation' AND action = 'reconciliation_set_up' AND subject = code
) saved, LATERAL (
    SELECT bool_or(deed.xmin = reconciled.xmin) AS wrote,
           count(*) > (SELECT count(*) FROM statement WHERE account = reconciled.number) AS withdrawn
    FROM deed WHERE kind = 'reconciliation' AND action = 'statement_loaded' AND label = code
) loaded;

-- A camt.053 or MT940 always names its account. A CSV is known to only if its loading taught it.
UPDATE statement SET identifier = learned FROM earlier
WHERE earlier.number = account AND (format <> 'csv' OR statement.xmin = writer);

UPDATE reconciled SET learned = earlier.learned, profile_changed_at = saved_at
FROM earlier WHERE earlier.number = reconciled.number;

-- These accounts kept the identifier of a statement that has been withdrawn.
UPDATE reconciled SET identifiers = array_remove(identifiers, learned), learned = NULL
WHERE learned IS NOT NULL AND number IN (SELECT number FROM earlier WHERE withdrawn)
  AND NOT EXISTS (SELECT FROM statement WHERE account = reconciled.number AND identifier = learned);

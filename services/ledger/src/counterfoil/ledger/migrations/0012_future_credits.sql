-- A future credit is what a journal dated after the business day adds to an account. It is posted
-- at once, but is not available until its day. `deferred` is the sum of an account's future credits
-- after a record. It is zero on earlier records, which counted that money as available.
ALTER TABLE entry ADD COLUMN deferred numeric NOT NULL DEFAULT 0;
ALTER TABLE account_change ADD COLUMN deferred numeric NOT NULL DEFAULT 0;

-- The day from which what a journal adds is available. Reversing a reversal brings back the first
-- journal's credits, so it cannot bring them back any sooner. With `if_reversed`, this gives the day
-- of what reversing the journal would bring back.
-- A reversal with its original's date cancels the original, so that date defers nothing.
-- A trigger runs before its statement's ids are claimed, so it passes its first number as `recent`.
CREATE FUNCTION available_from(
    journal uuid, recent bigint DEFAULT NULL, if_reversed boolean DEFAULT false
) RETURNS date LANGUAGE plpgsql STABLE
SET search_path = ledger, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    next_id uuid := journal;
    dated date;
    latest date;
    counts boolean := NOT if_reversed;
    -- The date of the journal before this one in the loop, if it counts.
    candidate date;
BEGIN
    WHILE next_id IS NOT NULL LOOP
        SELECT j.effective_date, j.reverses INTO dated, next_id FROM journal j
        WHERE j.number = coalesce(
            (SELECT o.number FROM outcome o WHERE o.id = next_id),
            (SELECT r.number FROM journal r WHERE r.number >= recent AND r.id = next_id LIMIT 1)
        );
        latest := greatest(latest, nullif(candidate, dated));
        candidate := CASE WHEN counts THEN dated END;
        counts := NOT counts;
    END LOOP;
    RETURN greatest(latest, candidate);
END $$;

-- A cache of the future credits that have neither come due nor been reversed, kept by the triggers.
CREATE TABLE future_credit (
    journal uuid,
    account integer,
    day     date NOT NULL,
    amount  numeric NOT NULL,
    PRIMARY KEY (account, journal)
);
CREATE INDEX ON future_credit (day);

-- What that cache should hold, worked out from the records alone.
CREATE VIEW folded_future_credit AS
SELECT j.id AS journal, e.account, j.day, e.net AS amount
FROM (
    SELECT id, number, available_from(id) AS day FROM journal
    WHERE effective_date > (SELECT day FROM books) OR reverses IS NOT NULL
    OFFSET 0
) j, LATERAL (
    SELECT account, sum(CASE WHEN debit = debit_normal THEN amount ELSE -amount END) AS net
    FROM entry JOIN account a ON a.id = account WHERE journal = j.number GROUP BY account
) e
WHERE j.day > (SELECT day FROM books) AND e.net > 0
  AND NOT EXISTS (SELECT FROM journal WHERE reverses = j.id);

INSERT INTO future_credit SELECT * FROM folded_future_credit;
CREATE TRIGGER by_trigger_only BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON future_credit
    FOR EACH STATEMENT WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION refuse_direct_write();

-- The accounts whose last record may not give what they have available, so that an event must.
-- `published_at` is NULL while that event is owed. See accounts/availability.py.
CREATE TABLE availability_notice (
    account      integer PRIMARY KEY,
    published_at timestamptz
);
CREATE INDEX ON availability_notice (account) WHERE published_at IS NULL;
INSERT INTO availability_notice SELECT DISTINCT account FROM future_credit;

CREATE FUNCTION owe_notices(accounts integer[]) RETURNS void LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO availability_notice (account) SELECT DISTINCT unnest(accounts) ORDER BY 1
    ON CONFLICT (account) DO UPDATE SET published_at = NULL;
END;

CREATE FUNCTION release_future_credits() RETURNS trigger LANGUAGE plpgsql
SET search_path = ledger, pg_temp AS $$
DECLARE
    accounts integer[];
BEGIN
    WITH due AS (DELETE FROM future_credit WHERE day <= NEW.day RETURNING account)
    SELECT array_agg(account) INTO accounts FROM due;
    PERFORM owe_notices(accounts);
    RETURN NULL;
END $$;

CREATE TRIGGER release_future_credits AFTER UPDATE OF day ON books
    FOR EACH ROW EXECUTE FUNCTION release_future_credits();

-- This is the function of 0008_deciding.sql, which now also reads the accounts' future credits.
DROP FUNCTION begin_deciding;
CREATE FUNCTION begin_deciding(
    ids uuid[], wanted integer, witness uuid, accounts text,
    -- The record numbers of the ids that have an outcome, and so many new ones.
    OUT used bigint[], OUT numbers bigint[],
    OUT now timestamptz, OUT epoch integer, OUT day date, OUT closed_through date,
    OUT restoring boolean, OUT witnessed boolean,
    -- JSON, by account id, or NULL if none of the accounts has a future credit.
    OUT deferred text
) LANGUAGE plpgsql VOLATILE AS $$
BEGIN
    SELECT array(SELECT number FROM outcome WHERE id = ANY(ids)),
           array(SELECT nextval('record_number') FROM generate_series(1, wanted)),
           clock_timestamp(), b.epoch, b.day, b.closed_through,
           EXISTS (SELECT FROM restore WHERE ended_at IS NULL),
           witness IS NULL OR EXISTS (SELECT FROM outcome WHERE id = witness),
           CASE WHEN EXISTS (SELECT FROM future_credit f WHERE f.day > b.day) THEN (
               SELECT json_object_agg(account, total)::text FROM (
                   SELECT account, sum(amount) AS total FROM future_credit
                   WHERE account = ANY(accounts::integer[]) GROUP BY account
               ) sums
           ) END
    INTO used, numbers, now, epoch, day, closed_through, restoring, witnessed, deferred
    FROM books b;
END $$;

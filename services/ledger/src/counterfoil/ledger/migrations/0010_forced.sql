-- A forced journal books money that has already moved outside, and took an account under its floor.
ALTER TABLE journal ADD COLUMN forced boolean NOT NULL DEFAULT false;
-- No stored journal is forced, so NOT VALID only saves a scan of the table.
ALTER TABLE journal ADD CONSTRAINT only_payments_forces
    CHECK (NOT forced OR owner IS NOT DISTINCT FROM 'payments') NOT VALID;

-- This is the function of 0002_enforcement.sql, except that no floor binds a forced journal.
CREATE OR REPLACE FUNCTION accept_entries() RETURNS trigger LANGUAGE plpgsql
SET search_path = ledger, pg_temp SET enable_seqscan = off SET jit = off
SET enable_hashjoin = off SET enable_mergejoin = off SET enable_bitmapscan = off
SET work_mem = '32MB' AS $$
DECLARE
    fault text;
    low bigint;
    high bigint;
    longest bigint;
    captures bigint;
    some_under_floor boolean;
    lost_race boolean;
    freeing jsonb;
    freed bigint;
BEGIN
    -- A journal's lines are 1 to n and come together. What is stored is counted, and not just what
    -- was added, so an old journal would have too many.
    SELECT min(journal), max(journal) INTO low, high FROM added;
    SELECT min(CASE
               WHEN j.lines IS DISTINCT FROM e.lines OR e.first <> 1 OR e.last <> e.lines THEN format(
                   'journal %s is not new, or these are not all of its entries', e.journal)
               WHEN e.earliest <> j.effective_date OR e.latest <> j.effective_date THEN format(
                   'journal %s has an entry with another date', e.journal)
           END),
           max(e.lines), count(j.captures)
    INTO fault, longest, captures
    FROM (
        SELECT journal, count(*) AS lines, min(line) AS first, max(line) AS last,
               min(effective_date) AS earliest, max(effective_date) AS latest
        FROM entry WHERE journal BETWEEN low AND high GROUP BY journal
    ) e LEFT JOIN journal j ON j.number = e.journal;
    IF fault IS NULL AND longest > 2 THEN
        SELECT format('journal %s has line %s twice', journal, line) INTO fault
        FROM entry WHERE journal BETWEEN low AND high GROUP BY journal, line HAVING count(*) > 1;
    END IF;
    IF fault IS NOT NULL THEN RAISE EXCEPTION '%', fault; END IF;
    IF captures > 0 THEN  -- the range may also hold other writers' journals
        SELECT count(j.captures) INTO captures
        FROM added e JOIN journal j ON j.number = e.journal WHERE e.line = 1;
    END IF;

    SELECT format('journal %s is unbalanced in %s', journal, currency) INTO fault
    FROM added GROUP BY journal, currency
    HAVING sum(CASE WHEN debit THEN amount ELSE -amount END) <> 0;
    IF FOUND THEN RAISE EXCEPTION '%', fault; END IF;

    -- Each entry must continue its account's history.
    WITH step AS (
        SELECT e.journal, e.account, e.version, e.balance, e.held, p.ctid AS place, p.version AS was,
               lead(e.version) OVER history IS NULL AS is_last,
               e.balance - e.held < p.floor AS under_floor,
               coalesce(lag(e.held) OVER history, p.held) - e.held AS frees,
               CASE
                   WHEN p.account IS NULL THEN 'does not exist'
                   WHEN e.currency <> p.currency THEN 'is in another currency than its entry'
                   WHEN p.status <> 'open' AND (e.debit OR p.status <> 'frozen_debits')
                       THEN 'is ' || p.status
                   WHEN e.version <> coalesce(lag(e.version) OVER history, p.version) + 1
                       THEN 'would have a gap in its versions'
                   WHEN e.journal < lag(e.journal) OVER history
                       THEN 'would have its journals out of order'
                   WHEN e.balance <> coalesce(lag(e.balance) OVER history, p.balance)
                           + CASE WHEN e.debit = p.debit_normal THEN e.amount ELSE -e.amount END
                       THEN 'would have a balance that its entries do not add up to'
               END AS trouble
        FROM (SELECT * FROM added ORDER BY account, version) e
        LEFT JOIN position p USING (account)
        WINDOW history AS (PARTITION BY e.account ORDER BY e.version)
    ), moved AS (
        UPDATE position p SET version = step.version, balance = step.balance, held = step.held
        FROM step WHERE step.is_last AND p.ctid = step.place AND p.version = step.was
        RETURNING true
    )
    SELECT min('account ' || account || ' ' || trouble) FILTER (WHERE trouble IS NOT NULL),
           bool_or(under_floor), count(*) FILTER (WHERE is_last) <> (SELECT count(*) FROM moved),
           jsonb_agg(jsonb_build_array(journal, account, frees)) FILTER (WHERE frees <> 0)
    INTO fault, some_under_floor, lost_race, freeing FROM step;
    IF fault IS NOT NULL THEN RAISE EXCEPTION '%', fault; END IF;
    IF lost_race THEN
        RAISE serialization_failure USING MESSAGE = 'an account changed; lock its position first';
    END IF;

    -- An entry may lower what is held only by the whole of the hold that its journal captures.
    IF captures > 0 OR freeing IS NOT NULL THEN
        WITH claimed AS (
            SELECT (SELECT j.captures FROM journal j WHERE j.number = (f -> 0)::bigint) AS id,
                   (f -> 1)::integer AS account, (f -> 2)::numeric AS amount
            FROM jsonb_array_elements(freeing) f
        ), ended AS (
            DELETE FROM open_hold WHERE id = ANY(array(SELECT id FROM claimed))
            RETURNING id, account, amount::numeric
        )
        SELECT count(*) INTO freed FROM (TABLE claimed INTERSECT TABLE ended) agreed;
        IF freed <> captures OR freed <> coalesce(jsonb_array_length(freeing), 0) THEN
            RAISE EXCEPTION 'what is held may fall only by capturing an open hold, and then must';
        END IF;
    END IF;

    -- A floor binds a journal's net effect, and an account under its floor may still receive.
    IF some_under_floor THEN
        SELECT format('account %s would be taken under its floor', p.account) INTO fault
        FROM added e JOIN position p USING (account)
        GROUP BY e.journal, p.account
        HAVING (array_agg(e.balance - e.held ORDER BY e.version DESC))[1] < p.floor
           AND sum(CASE WHEN e.debit = p.debit_normal THEN e.amount ELSE -e.amount END)
               + captured_from(p.account, e.journal) < 0
           AND NOT (SELECT j.forced FROM journal j WHERE j.number = e.journal);
        IF FOUND THEN RAISE EXCEPTION '%', fault; END IF;
    END IF;
    RETURN NULL;
END $$;

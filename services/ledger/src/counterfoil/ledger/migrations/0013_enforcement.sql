-- The two functions of 0002_enforcement.sql, with these further rules:
--   * no floor binds a forced journal;
--   * a future credit does not count towards a floor;
--   * an account's status is that of its strongest freeze;
--   * the ledger may reopen an account that a service depends on.

-- Whether a record may say that less is deferred than is. Recovery writes again what was spent
-- while future credits still counted as available, and nothing else can write while it runs.
CREATE FUNCTION may_understate(deferred numeric, actual numeric) RETURNS boolean LANGUAGE sql STABLE
RETURN deferred BETWEEN 0 AND actual AND EXISTS (SELECT FROM restore WHERE ended_at IS NULL);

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
    today date;
    defers boolean;
    understated integer[];
BEGIN
    -- A journal's lines are 1 to n and come together. What is stored is counted, and not just what
    -- was added, so an old journal would have too many.
    SELECT min(journal), max(journal), (SELECT day FROM books),
           bool_or(deferred <> 0 OR effective_date > (SELECT day FROM books))
           OR EXISTS (SELECT FROM future_credit WHERE day > (SELECT day FROM books))
              AND EXISTS (SELECT FROM future_credit WHERE account = ANY(array(SELECT account FROM added)))
    INTO low, high, today, defers FROM added;
    SELECT min(CASE
               WHEN j.lines IS DISTINCT FROM e.lines OR e.first <> 1 OR e.last <> e.lines THEN format(
                   'journal %s is not new, or these are not all of its entries', e.journal)
               WHEN e.earliest <> j.effective_date OR e.latest <> j.effective_date THEN format(
                   'journal %s has an entry with another date', e.journal)
           END),
           max(e.lines), count(j.captures),
           defers OR bool_or(j.reverses IS NOT NULL AND available_from(j.reverses, low, true) > today)
    INTO fault, longest, captures, defers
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
               e.balance - e.held - e.deferred < p.floor AS under_floor,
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

    -- A journal's last entry on an account must give the future credits that it leaves there.
    IF defers THEN
        WITH effect AS (
            SELECT j.id, e.account, max(e.version) AS version,
                   CASE WHEN j.reverses IS NULL THEN j.effective_date
                        ELSE available_from(j.id, low) END AS day,
                   available_from(j.reverses, low) > today AS takes_back,
                   sum(CASE WHEN e.debit = p.debit_normal THEN e.amount ELSE -e.amount END) AS net,
                   (array_agg(e.deferred ORDER BY e.version DESC))[1] AS deferred
            FROM added e JOIN position p USING (account) JOIN journal j ON j.number = e.journal
            GROUP BY j.number, e.account
        ), dated AS (
            SELECT *, CASE WHEN net > 0 AND day > today OR net < 0 AND takes_back THEN net ELSE 0 END
                      AS change
            FROM effect
        ), step AS (
            SELECT *, sum(change) OVER (PARTITION BY account ORDER BY version) + (
                SELECT coalesce(sum(amount), 0) FROM future_credit f WHERE f.account = dated.account
            ) AS actual FROM dated
        ), credited AS (
            INSERT INTO future_credit SELECT id, account, day, net FROM dated WHERE change > 0
        )
        SELECT min(format('account %s would have its future credits wrong', account))
                   FILTER (WHERE NOT may_understate(deferred, actual)),
               array_agg(account)
        INTO fault, understated FROM step WHERE deferred <> actual;
        IF fault IS NOT NULL THEN RAISE EXCEPTION '%', fault; END IF;
        PERFORM owe_notices(understated);

        WITH claimed AS (
            SELECT j.reverses, e.account,
                   -sum(CASE WHEN e.debit = p.debit_normal THEN e.amount ELSE -e.amount END) AS amount
            FROM added e JOIN position p USING (account) JOIN journal j ON j.number = e.journal
            WHERE j.reverses IS NOT NULL AND available_from(j.reverses, low) > today
            GROUP BY j.reverses, e.account
        ), cancelled AS (
            DELETE FROM future_credit f USING claimed c
            WHERE (f.account, f.journal, f.amount) = (c.account, c.reverses, c.amount)
            RETURNING true
        )
        SELECT count(*) - (SELECT count(*) FROM cancelled) INTO freed FROM claimed WHERE amount > 0;
        IF freed <> 0 THEN
            RAISE EXCEPTION 'a reversal must take back the whole of a future credit';
        END IF;
    END IF;

    -- A floor binds a journal's net effect, and an account under its floor may still receive.
    IF some_under_floor THEN
        SELECT format('account %s would be taken under its floor', p.account) INTO fault
        FROM added e JOIN position p USING (account)
        GROUP BY e.journal, p.account
        HAVING (array_agg(e.balance - e.held - e.deferred ORDER BY e.version DESC))[1] < p.floor
           AND sum(CASE WHEN e.debit = p.debit_normal THEN e.amount ELSE -e.amount END)
               + captured_from(p.account, e.journal) < 0
           -- Taking back a future credit leaves what is available as it was.
           AND NOT (
               SELECT j.forced OR coalesce(available_from(j.reverses, low) > today, false)
               FROM journal j WHERE j.number = e.journal
           );
        IF FOUND THEN RAISE EXCEPTION '%', fault; END IF;
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION accept_changes() RETURNS trigger LANGUAGE plpgsql
SET search_path = ledger, pg_temp SET enable_seqscan = off SET jit = off
SET enable_hashjoin = off SET enable_mergejoin = off SET work_mem = '32MB' AS $$
DECLARE
    fault text;
    lost_race boolean;
    unmatched bigint;
    understated integer[];
    controlled integer[];
BEGIN
    WITH step AS (
        SELECT c.*, p.version AS was, p.balance AS its_balance, p.debit_normal,
               lead(c.version) OVER history IS NULL AS is_last,
               lag(c.version, 1, p.version) OVER history AS version_before,
               lag(c.held, 1, p.held) OVER history AS held_before,
               lag(c.floor, 1, p.floor) OVER history AS floor_before,
               lag(c.status, 1, p.status) OVER history AS status_before,
               (SELECT coalesce(sum(f.amount), 0) FROM future_credit f WHERE f.account = c.account)
                   AS actual
        FROM added c LEFT JOIN position p USING (account)
        WINDOW history AS (PARTITION BY c.account ORDER BY c.version)
    ), moved AS (
        UPDATE position p
        SET version = step.version, held = step.held, floor = step.floor, status = step.status
        FROM step WHERE step.is_last AND p.account = step.account AND p.version = step.was
        RETURNING true
    )
    SELECT min('account ' || account || ' ' || CASE
               WHEN was IS NULL THEN 'does not exist'
               WHEN version <> version_before + 1 THEN 'would have a gap in its versions'
               WHEN (status_before = 'closed') <> (action IS NOT DISTINCT FROM 'reopen')
                   THEN CASE status_before WHEN 'closed' THEN 'is closed' ELSE 'is not closed' END
               WHEN balance <> its_balance OR held <> held_before + CASE cause
                       WHEN 'control' THEN 0 WHEN 'held' THEN amount ELSE -amount END
                   THEN 'would have a balance that its holds do not add up to'
               WHEN cause <> 'control' AND (floor, status) IS DISTINCT FROM (floor_before, status_before)
                   THEN 'can change its floor or status only by a control'
               WHEN status = 'closed' AND (balance <> 0 OR held <> 0 OR deferred <> 0) THEN 'is not empty'
               WHEN cause = 'held' AND (status = 'frozen' OR status = 'frozen_debits' AND NOT debit_normal)
                   THEN 'is ' || status
               WHEN deferred <> actual AND NOT may_understate(deferred, actual)
                   THEN 'would have its future credits wrong'
               WHEN cause = 'held' AND balance - held - deferred < floor
                   THEN 'would be taken under its floor'
           END),
           count(*) FILTER (WHERE is_last) <> (SELECT count(*) FROM moved),
           array_agg(account) FILTER (WHERE deferred <> actual),
           array_agg(account) FILTER (WHERE action IS NOT NULL)
    INTO fault, lost_race, understated, controlled FROM step;
    IF fault IS NOT NULL THEN RAISE EXCEPTION '%', fault; END IF;
    IF lost_race THEN
        RAISE serialization_failure USING MESSAGE = 'an account changed; lock its position first';
    END IF;

    IF understated IS NOT NULL THEN PERFORM owe_notices(understated); END IF;
    IF controlled IS NOT NULL THEN
        SELECT format('account %s would have another status than its freezes give', p.account)
        INTO fault FROM position p
        WHERE p.account = ANY(controlled) AND p.status NOT IN ('closed', status_by_freezes(p.account));
        IF FOUND THEN RAISE EXCEPTION '%', fault; END IF;
    END IF;

    INSERT INTO open_hold (id, version, expires_at, account, amount)
    SELECT hold, version, expires_at, account, amount FROM added WHERE cause = 'held';
    WITH claimed AS (
        SELECT hold, account, amount FROM added WHERE cause IN ('released', 'expired')
    ), ended AS (
        DELETE FROM open_hold WHERE id = ANY(array(SELECT hold FROM claimed))
        RETURNING id, account, amount
    )
    SELECT count(*) INTO unmatched FROM (TABLE claimed EXCEPT TABLE ended) wrong;
    IF unmatched > 0 THEN
        RAISE EXCEPTION 'only an open hold can end, and for its whole amount';
    END IF;
    RETURN NULL;
END $$;

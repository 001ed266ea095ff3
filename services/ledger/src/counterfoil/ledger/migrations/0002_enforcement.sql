-- The rules of the books, enforced a second time against any SQL at all.
--
-- The triggers run once a statement, on its transition table, so a journal and its entries are
-- inserted by one statement. Each function pins its search path, or a temporary table could stand
-- in for a real one, and its plans, which are cached from a time when the tables may be empty.

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% of % is refused: the books are append-only', TG_OP, TG_TABLE_NAME;
END $$;

DO $$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY[
        'asset', 'account', 'outcome', 'journal', 'entry', 'account_change', 'atomic_batch',
        'refusal', 'seal'
    ] LOOP
        EXECUTE format(
            'CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON %I
             FOR EACH STATEMENT EXECUTE FUNCTION refuse_change()', name
        );
    END LOOP;
END $$;

CREATE FUNCTION refuse_direct_write() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% of % is refused: only the ledger''s triggers write it', TG_OP, TG_TABLE_NAME;
END $$;

CREATE TRIGGER by_trigger_only BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON position
    FOR EACH STATEMENT WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION refuse_direct_write();
CREATE TRIGGER by_trigger_only BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON open_hold
    FOR EACH STATEMENT WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION refuse_direct_write();
CREATE TRIGGER by_trigger_only BEFORE INSERT ON outcome
    FOR EACH STATEMENT WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION refuse_direct_write();

CREATE FUNCTION open_positions() RETURNS trigger LANGUAGE plpgsql
SET search_path = ledger, pg_temp AS $$
BEGIN
    -- Foreign keys would check this a row at a time. Neither an asset nor a region can be removed.
    IF EXISTS (SELECT currency, region FROM added EXCEPT SELECT code, region FROM asset, books) THEN
        RAISE EXCEPTION 'an account must be in a registered asset, and in these books'' region';
    END IF;
    INSERT INTO position (account, debit_normal, currency, floor)
    SELECT id, debit_normal, currency, floor FROM added;
    RETURN NULL;
END $$;

CREATE TRIGGER open_positions AFTER INSERT ON account REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION open_positions();

CREATE FUNCTION claim_ids() RETURNS trigger LANGUAGE plpgsql
SET search_path = ledger, pg_temp AS $$
BEGIN
    -- A number from the future would carry the seals and every cursor past records still to come.
    IF (SELECT max(number) FROM added) > coalesce(pg_sequence_last_value('record_number'), 0) THEN
        RAISE EXCEPTION 'a % must take its number from record_number', TG_TABLE_NAME;
    END IF;
    INSERT INTO outcome (id, number) SELECT id, number FROM added;
    RETURN NULL;
END $$;

CREATE TRIGGER claim_ids AFTER INSERT ON journal REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION claim_ids();
CREATE TRIGGER claim_ids AFTER INSERT ON atomic_batch REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION claim_ids();
CREATE TRIGGER claim_ids AFTER INSERT ON refusal REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION claim_ids();
CREATE TRIGGER claim_ids AFTER INSERT ON account_change REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION claim_ids();

CREATE FUNCTION require_entries() RETURNS trigger LANGUAGE plpgsql
SET search_path = ledger, pg_temp SET enable_seqscan = off SET enable_bitmapscan = off
SET jit = off AS $$
DECLARE
    low bigint;
    high bigint;
BEGIN
    -- A statement's numbers lie close together, and reading their range is cheaper than probing.
    SELECT min(number), max(number) INTO low, high FROM added;
    IF (SELECT count(*) FROM journal WHERE number BETWEEN low AND high)
        <> (SELECT count(*) FROM entry WHERE journal BETWEEN low AND high AND line = 1)
    THEN
        RAISE EXCEPTION 'a journal has no entries; insert them in the same statement';
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER require_entries AFTER INSERT ON journal REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION require_entries();

CREATE FUNCTION accept_entries() RETURNS trigger LANGUAGE plpgsql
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
               + captured_from(p.account, e.journal) < 0;
        IF FOUND THEN RAISE EXCEPTION '%', fault; END IF;
    END IF;
    RETURN NULL;
END $$;

-- The amount of the hold on an account that a journal captures, or zero.
CREATE FUNCTION captured_from(account integer, journal bigint) RETURNS numeric LANGUAGE sql STABLE
RETURN coalesce((
    SELECT amount FROM account_change c WHERE c.account = $1 AND c.number = (
        SELECT number FROM outcome WHERE id = (SELECT captures FROM journal WHERE number = $2)
    )
), 0);

CREATE TRIGGER accept_entries AFTER INSERT ON entry REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION accept_entries();

CREATE FUNCTION accept_changes() RETURNS trigger LANGUAGE plpgsql
SET search_path = ledger, pg_temp SET enable_seqscan = off SET jit = off
SET enable_hashjoin = off SET enable_mergejoin = off SET work_mem = '32MB' AS $$
DECLARE
    fault text;
    lost_race boolean;
    unmatched bigint;
BEGIN
    WITH step AS (
        SELECT c.*, p.version AS was, p.balance AS its_balance, p.debit_normal,
               lead(c.version) OVER history IS NULL AS is_last,
               lag(c.version, 1, p.version) OVER history AS version_before,
               lag(c.held, 1, p.held) OVER history AS held_before,
               lag(c.floor, 1, p.floor) OVER history AS floor_before,
               lag(c.status, 1, p.status) OVER history AS status_before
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
               WHEN status_before = 'closed' THEN 'is closed'
               WHEN balance <> its_balance OR held <> held_before + CASE cause
                       WHEN 'control' THEN 0 WHEN 'held' THEN amount ELSE -amount END
                   THEN 'would have a balance that its holds do not add up to'
               WHEN cause <> 'control' AND (floor, status) IS DISTINCT FROM (floor_before, status_before)
                   THEN 'can change its floor or status only by a control'
               WHEN status = 'closed' AND (balance <> 0 OR held <> 0) THEN 'is not empty'
               WHEN cause = 'held' AND (status = 'frozen' OR status = 'frozen_debits' AND NOT debit_normal)
                   THEN 'is ' || status
               WHEN cause = 'held' AND balance - held < floor THEN 'would be taken under its floor'
           END),
           count(*) FILTER (WHERE is_last) <> (SELECT count(*) FROM moved)
    INTO fault, lost_race FROM step;
    IF fault IS NOT NULL THEN RAISE EXCEPTION '%', fault; END IF;
    IF lost_race THEN
        RAISE serialization_failure USING MESSAGE = 'an account changed; lock its position first';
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

CREATE TRIGGER accept_changes AFTER INSERT ON account_change REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION accept_changes();

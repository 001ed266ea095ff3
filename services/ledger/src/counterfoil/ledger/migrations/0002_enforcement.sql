-- The rules of the books, enforced a second time against any SQL at all.
--
-- The triggers run once a statement, on its transition table, so a journal and its entries are
-- inserted by one statement. Each function pins its search path, or a temporary table could stand
-- in for a real one, and its plans, which are cached from a time when the tables may be empty.

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% of % is refused: the books are append-only', TG_OP, TG_TABLE_NAME;
END $$;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON journal
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON entry
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON refusal
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON outcome
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON account
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON asset
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_change();

CREATE FUNCTION refuse_direct_write() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% of % is refused: only the ledger''s triggers write it', TG_OP, TG_TABLE_NAME;
END $$;

CREATE TRIGGER by_trigger_only BEFORE INSERT OR UPDATE OR DELETE OR TRUNCATE ON position
    FOR EACH STATEMENT WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION refuse_direct_write();
CREATE TRIGGER by_trigger_only BEFORE INSERT ON outcome
    FOR EACH STATEMENT WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION refuse_direct_write();

CREATE FUNCTION open_positions() RETURNS trigger LANGUAGE plpgsql
SET search_path = ledger, pg_temp AS $$
BEGIN
    INSERT INTO position (account, debit_normal, currency, floor)
    SELECT id, debit_normal, currency, floor FROM added;
    RETURN NULL;
END $$;

CREATE TRIGGER open_positions AFTER INSERT ON account REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION open_positions();

CREATE FUNCTION accept_refusals() RETURNS trigger LANGUAGE plpgsql
SET search_path = ledger, pg_temp AS $$
BEGIN
    INSERT INTO outcome (id) SELECT id FROM added;
    RETURN NULL;
END $$;

CREATE TRIGGER accept_refusals AFTER INSERT ON refusal REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION accept_refusals();

CREATE FUNCTION accept_journals() RETURNS trigger LANGUAGE plpgsql
SET search_path = ledger, pg_temp SET enable_seqscan = off SET jit = off AS $$
DECLARE
    empty uuid;
BEGIN
    SELECT id INTO empty FROM added
    WHERE (SELECT line FROM entry WHERE journal = added.number AND line = 1) IS NULL;
    IF FOUND THEN
        RAISE EXCEPTION 'journal % has no entries; insert them in the same statement', empty;
    END IF;
    INSERT INTO outcome (id, journal) SELECT id, number FROM added;
    RETURN NULL;
END $$;

CREATE TRIGGER accept_journals AFTER INSERT ON journal REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION accept_journals();

CREATE FUNCTION accept_entries() RETURNS trigger LANGUAGE plpgsql
SET search_path = ledger, pg_temp SET enable_seqscan = off SET jit = off
SET enable_hashjoin = off SET enable_mergejoin = off SET work_mem = '32MB' AS $$
DECLARE
    fault text;
    some_under_floor boolean;
BEGIN
    -- A journal's lines are 1 to n and come together. An old journal's are taken already.
    SELECT format('journal %s is not new, or these are not all of its entries', journal) INTO fault
    FROM added GROUP BY journal
    HAVING min(line) <> 1 OR max(line) <> count(*)
        OR count(*) IS DISTINCT FROM (SELECT lines FROM journal WHERE number = added.journal);
    IF FOUND THEN RAISE EXCEPTION '%', fault; END IF;

    SELECT format('journal %s is unbalanced in %s', journal, currency) INTO fault
    FROM added GROUP BY journal, currency
    HAVING sum(CASE WHEN debit THEN amount ELSE -amount END) <> 0;
    IF FOUND THEN RAISE EXCEPTION '%', fault; END IF;

    -- Each entry must continue its account's history. Two writers that read the same position
    -- claim the same version, and the primary key stops the second.
    WITH step AS (
        SELECT e.account, e.version, e.balance,
               lead(e.version) OVER history IS NULL AS is_last,
               e.balance - p.held < p.floor AS under_floor,
               CASE
                   WHEN p.account IS NULL THEN 'does not exist'
                   WHEN e.currency <> p.currency THEN 'is in another currency than its entry'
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
        UPDATE position p SET version = step.version, balance = step.balance
        FROM step WHERE step.is_last AND p.account = step.account
    )
    SELECT min('account ' || account || ' ' || trouble), bool_or(under_floor)
    INTO fault, some_under_floor FROM step;
    IF fault IS NOT NULL THEN RAISE EXCEPTION '%', fault; END IF;

    -- A floor binds a journal's net effect, and an account under its floor may still receive.
    IF some_under_floor THEN
        SELECT format('account %s would be taken under its floor', p.account) INTO fault
        FROM added e JOIN position p USING (account)
        GROUP BY e.journal, p.account
        HAVING sum(CASE WHEN e.debit = p.debit_normal THEN e.amount ELSE -e.amount END) < 0
           AND (array_agg(e.balance ORDER BY e.version DESC))[1] - p.held < p.floor;
        IF FOUND THEN RAISE EXCEPTION '%', fault; END IF;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER accept_entries AFTER INSERT ON entry REFERENCING NEW TABLE AS added
    FOR EACH STATEMENT EXECUTE FUNCTION accept_entries();

-- What each position should be: the fold of the account's entries.
CREATE VIEW folded_position AS
SELECT a.id AS account, a.code, a.debit_normal, a.currency, a.floor, 0::numeric AS held,
       coalesce(e.version, 0) AS version,
       coalesce(CASE WHEN a.debit_normal THEN e.net_debit ELSE -e.net_debit END, 0) AS balance
FROM account a
LEFT JOIN (
    SELECT account, max(version) AS version,
           sum(CASE WHEN debit THEN amount ELSE -amount END) AS net_debit
    FROM entry GROUP BY account
) e ON e.account = a.id;

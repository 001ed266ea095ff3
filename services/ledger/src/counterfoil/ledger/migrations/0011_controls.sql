-- A control says what it did, and not only the state that it left. Earlier controls have no action.
ALTER TABLE account_change
    ADD COLUMN action   text,
    -- What a freeze stops, and the id of the freeze that an unfreeze lifted.
    ADD COLUMN scope    text,
    ADD COLUMN lifts    uuid,
    -- For a closing, where the balance was to go, and the journals that were posted with it.
    ADD COLUMN pay_to   text,
    ADD COLUMN journals uuid[],
    -- No stored row has an action, so NOT VALID only saves a scan of the table.
    ADD CONSTRAINT action_of_a_control CHECK (action IS NULL OR cause = 'control' AND CASE action
        WHEN 'freeze' THEN coalesce(scope IN ('debits', 'all'), false)
        WHEN 'close' THEN status = 'closed'
        WHEN 'reopen' THEN owner IS NOT DISTINCT FROM 'ledger:system'
        ELSE action IN ('unfreeze', 'floor') END
    ) NOT VALID;
CREATE INDEX ON account_change (account, version) WHERE cause = 'control';

-- A freeze is the control that placed it. A control with no action replaced whatever was in force,
-- so an account that such controls left frozen has one freeze: the one that gave it its status.
CREATE VIEW freeze_in_force AS
SELECT c.account, c.version, c.id, c.reason, c.actor, c.owner, c.recorded_at,
       coalesce(c.scope, CASE c.status WHEN 'frozen' THEN 'all' ELSE 'debits' END) AS scope
FROM account_change c
WHERE c.cause = 'control'
  AND (c.action = 'freeze' OR c.action IS NULL AND c.status IN ('frozen', 'frozen_debits')
       AND c.status IS DISTINCT FROM (
           SELECT status FROM account_change
           WHERE cause = 'control' AND account = c.account AND version < c.version
           ORDER BY version DESC LIMIT 1
       ))
  AND NOT EXISTS (
      SELECT FROM account_change later
      WHERE later.cause = 'control' AND later.account = c.account AND later.version > c.version
        AND (later.lifts = c.id OR later.status = 'closed'
             OR later.action IS NULL AND later.status <> c.status)
  );

-- The status of an account that is not closed. The strongest freeze applies.
CREATE FUNCTION status_by_freezes(account integer) RETURNS text LANGUAGE sql STABLE
RETURN (
    SELECT CASE bool_or(scope = 'all')
        WHEN true THEN 'frozen' WHEN false THEN 'frozen_debits' ELSE 'open' END
    FROM freeze_in_force f WHERE f.account = $1
);

-- The fee accounts and floats that payments has asked for, whoever opened them. They cannot be closed.
CREATE TABLE payments_account (code text COLLATE "C" PRIMARY KEY);

-- This is the function of 0002_enforcement.sql, except that it checks freezes, and lets the ledger
-- reopen an account that a service depends on.
CREATE OR REPLACE FUNCTION accept_changes() RETURNS trigger LANGUAGE plpgsql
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
               WHEN (status_before = 'closed') <> (action IS NOT DISTINCT FROM 'reopen')
                   THEN CASE status_before WHEN 'closed' THEN 'is closed' ELSE 'is not closed' END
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

    SELECT format('account %s would have another status than its freezes give', p.account)
    INTO fault FROM position p
    WHERE p.account = ANY(array(SELECT account FROM added WHERE action IS NOT NULL))
      AND p.status NOT IN ('closed', status_by_freezes(p.account));
    IF FOUND THEN RAISE EXCEPTION '%', fault; END IF;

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

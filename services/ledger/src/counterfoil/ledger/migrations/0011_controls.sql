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

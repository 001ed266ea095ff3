-- What the caches should hold, worked out from the records alone. `verify` compares with these,
-- and `rebuild positions` copies from them.

CREATE VIEW folded_open_hold AS
SELECT hold AS id, version, expires_at, account, amount FROM account_change placed
WHERE cause = 'held'
  AND NOT EXISTS (SELECT FROM journal WHERE captures = placed.hold)
  AND NOT EXISTS (
      SELECT FROM account_change WHERE hold = placed.hold AND cause IN ('released', 'expired')
  );

-- Of the accounts with ids from $1 to $2.
CREATE FUNCTION folded_positions(bigint, bigint) RETURNS SETOF "position" LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT greatest(e.version, c.version, 0), a.id, a.debit_normal, a.currency,
           coalesce(c.status, 'open'),
           coalesce(CASE WHEN a.debit_normal THEN e.net_debit ELSE -e.net_debit END, 0),
           coalesce(h.held, 0), CASE WHEN c.version IS NULL THEN a.floor ELSE c.floor END
    FROM account a
    LEFT JOIN (
        SELECT account, max(version) AS version,
               sum(CASE WHEN debit THEN amount ELSE -amount END) AS net_debit
        FROM entry WHERE account BETWEEN $1 AND $2 GROUP BY account
    ) e ON e.account = a.id
    LEFT JOIN (
        SELECT DISTINCT ON (account) account, version, status, floor FROM account_change
        WHERE account BETWEEN $1 AND $2 ORDER BY account DESC, version DESC
    ) c ON c.account = a.id
    LEFT JOIN (
        SELECT account, sum(amount) AS held FROM folded_open_hold
        WHERE account BETWEEN $1 AND $2 GROUP BY account
    ) h ON h.account = a.id
    WHERE a.id BETWEEN $1 AND $2;
END;

-- An account at each of its versions.
CREATE VIEW account_history AS
SELECT account, version, balance, held,
       (SELECT recorded_at FROM journal WHERE number = entry.journal) AS recorded_at
FROM entry
UNION ALL
SELECT account, version, balance, held, recorded_at FROM account_change;

-- The version that an account was at, at a moment. Its times rise with its versions, so this is a
-- binary search, and entries need no index on time.
CREATE FUNCTION version_at(wanted integer, moment timestamptz, high bigint) RETURNS bigint
LANGUAGE plpgsql STABLE STRICT AS $$
DECLARE
    low bigint := 0;
    middle bigint;
BEGIN
    WHILE low < high LOOP
        middle := (low + high + 1) / 2;
        IF (SELECT recorded_at FROM account_history WHERE account = wanted AND version = middle LIMIT 1)
            <= moment
        THEN low := middle;
        ELSE high := middle - 1;
        END IF;
    END LOOP;
    RETURN low;
END $$;

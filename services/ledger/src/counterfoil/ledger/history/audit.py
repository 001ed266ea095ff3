"""Checks the snapshots against the entries, for the accounts with ids from $1 to $2."""

from counterfoil.ledger.history.snapshots import BLOCK_BY_DAY, NODE

CHECK = f"""
    SELECT format('account %s has a wrong snapshot; run `counterfoil rebuild snapshots`',
                  (SELECT code FROM account WHERE id = a.id))
    FROM (
        SELECT account AS id, max(node) AS nodes FROM snapshot
        WHERE account BETWEEN $1::bigint AND $2::bigint GROUP BY account
    ) a
    WHERE EXISTS (
        SELECT FROM generate_series(1, nodes) AS n
        WHERE (SELECT (days, totals) FROM snapshot WHERE account = a.id AND node = n)
            IS DISTINCT FROM (
                WITH own AS ({BLOCK_BY_DAY.format("a.id", "n")})
                SELECT (days, totals) FROM ({NODE.format("a.id", "n")}) node
            )
    ) OR EXISTS (
        SELECT FROM (
            SELECT day, n AS block, places
            FROM generate_series(1, nodes) AS n, LATERAL ({BLOCK_BY_DAY.format("a.id", "n")}) own
            UNION ALL
            SELECT day, block, places FROM snapshot_day WHERE account = a.id
        ) either GROUP BY day, block, places HAVING count(*) <> 2
    )
"""

"""Knows which payouts and refunds have money in transit, without reading any account's history.

A background job folds the in-transit accounts' new entries into `transit_payment`. A reader takes
that cache together with the entries that have come since, so its answer is exact however late the
job is. One account's versions commit in order, which makes a version a safe watermark.
"""

from counterfoil.common.chart import IN_TRANSIT_PREFIX
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.ledger.operations.rules import OWNER

FOLD_SECONDS = 2

# `touched` holds the payments with an entry past the watermark, and `moving` those of them that
# still have money in transit. `OFFSET 0` keeps the planner on the indexes by version,
# journal and operation, and so from reading all payouts or all entries in transit.
_SINCE_WATERMARK = f"""
    transit AS MATERIALIZED (
        SELECT a.id, coalesce(w.version, 0) AS folded
        FROM account a LEFT JOIN transit_watermark w ON w.account = a.id
        WHERE a.code > '{IN_TRANSIT_PREFIX}' AND a.code < '{IN_TRANSIT_PREFIX}~'
    ),
    unfolded AS MATERIALIZED (
        SELECT e.* FROM transit t, LATERAL (
            SELECT account, version, journal FROM entry
            WHERE account = t.id AND version > t.folded ORDER BY version OFFSET 0
        ) e
    ),
    touched AS MATERIALIZED (
        SELECT DISTINCT j.operation_id AS operation FROM unfolded e, LATERAL (
            SELECT operation_id, owner FROM journal WHERE number = e.journal OFFSET 0
        ) j
        WHERE j.owner = '{OWNER}' AND j.operation_id IS NOT NULL
    ),
    totals AS (
        SELECT operation, account, sum(CASE WHEN debit THEN -amount ELSE amount END) AS net,
               bool_or(debit AND kind IN ('payout', 'refund')) AS pays
        FROM touched, LATERAL (
            SELECT number, kind, owner FROM journal WHERE operation_id = operation OFFSET 0
        ) j, LATERAL (
            SELECT account, debit, amount FROM entry WHERE journal = j.number OFFSET 0
        ) e
        WHERE j.owner = '{OWNER}'
        GROUP BY operation, account
    ),
    moving AS MATERIALIZED (
        SELECT account, operation FROM (
            SELECT *, bool_or(net <> 0 AND account = ANY(ARRAY(SELECT id FROM transit)))
                      OVER (PARTITION BY operation) AS has_money_in_transit
            FROM totals
        ) judged
        WHERE pays AND has_money_in_transit
    )
"""

# Common table expressions, of which `in_transit` gives (account, operation) as of now.
IN_TRANSIT = f"""
    {_SINCE_WATERMARK},
    in_transit AS NOT MATERIALIZED (
        SELECT account, operation FROM transit_payment
        WHERE operation NOT IN (SELECT operation FROM touched)
        UNION ALL
        SELECT account, operation FROM moving
    )
"""

_FOLD = f"""
    WITH {_SINCE_WATERMARK},
    ended AS (
        DELETE FROM transit_payment WHERE operation = ANY(ARRAY(
            SELECT operation FROM touched EXCEPT SELECT operation FROM moving
        ))
    ),
    begun AS (
        INSERT INTO transit_payment SELECT account, operation FROM moving ON CONFLICT DO NOTHING
    )
    INSERT INTO transit_watermark SELECT account, max(version) FROM unfolded GROUP BY account
    ON CONFLICT (account) DO UPDATE SET version = excluded.version
"""


async def fold(pool: Pool) -> None:
    """Any number of processes may call this. While one folds, the others do nothing."""
    async with transaction(pool) as tx:
        if await tx.fetchval("SELECT pg_try_advisory_xact_lock(hashtext('transit'))"):
            await tx.execute(_FOLD)


async def rebuild(tx: Connection) -> None:
    """The caller must have stopped the writers."""
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('transit'))")
    await tx.execute("SELECT rebuild_transit()")

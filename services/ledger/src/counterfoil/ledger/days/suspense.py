"""Adds to a pooled suspense account's daily totals what its cases hide from each other.

The account's entries are worked through in date order, by the rule in `common/suspense.py`. A
backdated entry has those after it worked through again.
"""

from datetime import date

from counterfoil.common.database import Connection, Row, columns
from counterfoil.common.suspense import CaseKeys, Suspense, case_of

_AT_ONCE = 10_000


async def fold(tx: Connection, account: int, heading: str, first: int, last: int) -> None:
    """Take in the account's entries with these versions. Their days have totals already."""
    starts = [
        await _copy(tx, account, version, min(version + _AT_ONCE - 1, last))
        for version in range(first, last + 1, _AT_ONCE)
    ]
    day, version = min(filter(None, starts))
    before = await tx.fetchrow(
        """
        SELECT balance, unpaid FROM suspense_entry WHERE account = $1 AND (day, version) < ($2, $3)
        ORDER BY day DESC, version DESC LIMIT 1
        """,
        *(account, day, version),
    )
    suspense = Suspense(*before or ())
    while entries := await tx.fetch(
        """
        SELECT day, version, operation::text, change, (
            SELECT coalesce(sum(change), 0) FROM suspense_entry
            WHERE account = $1 AND operation = e.operation AND (day + 0, version) < ($2, $3)
        ) AS case_before
        FROM suspense_entry e WHERE account = $1 AND (day, version) >= ($2, $3)
        ORDER BY day, version LIMIT $4
        """,
        *(account, day, version, _AT_ONCE),
    ):
        await _restate(tx, account, heading, suspense, entries)
        day, version = entries[-1]["day"], entries[-1]["version"] + 1


async def _copy(tx: Connection, account: int, first: int, last: int) -> tuple[date, int] | None:
    """Gives the day and version of the earliest."""
    rows = await tx.fetch(
        """
        SELECT effective_date, version, CASE WHEN debit THEN -amount ELSE amount END, j.*
        FROM entry, LATERAL (
            SELECT operation_id::text, kind, metadata ->> 'clears', metadata ->> 'parent_payment',
                   metadata ->> 'reference'
            FROM journal WHERE number = entry.journal LIMIT 1
        ) j WHERE account = $1 AND version BETWEEN $2 AND $3
        """,
        *(account, first, last),
    )
    if not rows:
        return None
    await tx.execute(
        """
        INSERT INTO suspense_entry
            (account, day, version, change, operation, balance, unpaid, netted)
        SELECT $1, *, 0, 0, 0 FROM unnest($2::date[], $3::bigint[], $4::numeric[], $5::uuid[])
        """,
        account,
        *columns(
            (day, version, change, case_of(operation, kind, CaseKeys(*keys), change))
            for day, version, change, operation, kind, *keys in rows
        ),
    )
    return min((row[0], row[1]) for row in rows)


async def _restate(
    tx: Connection, account: int, heading: str, suspense: Suspense, entries: list[Row]
) -> None:
    suspense.cases = {e["operation"]: e["case_before"] for e in entries if e["operation"]}
    restated = []
    for day, version, case, change, _ in entries:
        netted = suspense.netted
        suspense.post(case, change)
        restated.append((day, version, suspense.balance, suspense.unpaid, suspense.netted - netted))
    await tx.execute(
        """
        WITH new AS MATERIALIZED (
            SELECT *
            FROM unnest($3::date[], $4::bigint[], $5::numeric[], $6::numeric[], $7::numeric[])
                AS n (day, version, balance, unpaid, netted),
            LATERAL (
                SELECT ctid AS place, netted AS was FROM suspense_entry
                WHERE account = $1 AND day = n.day AND version = n.version LIMIT 1
            ) old
        ), kept AS (
            UPDATE suspense_entry e SET (balance, unpaid, netted) = (n.balance, n.unpaid, n.netted)
            FROM new n WHERE e.ctid = n.place
        )
        UPDATE day_total t SET overdrawn = overdrawn + more
        FROM (SELECT day, sum(netted - was) AS more FROM new GROUP BY day) n
        WHERE heading = $2 AND t.day = n.day AND more <> 0
        """,
        *(account, heading, *columns(restated)),
    )

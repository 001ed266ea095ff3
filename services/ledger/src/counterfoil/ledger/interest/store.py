"""Moves accruals on, a span of account ids at a time. Call `take_turn` first."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date

from counterfoil.common.database import Connection, Pool, columns, literal
from counterfoil.ledger.interest.model import Due
from counterfoil.ledger.interest.rules import OWNER, PARTS

# The first account id and the last.
Span = tuple[int, int]

_NET = "sum(CASE WHEN debit = p.debit_normal THEN amount ELSE -amount END)"
_NOT_INTEREST = (
    f"(SELECT owner FROM journal WHERE number = entry.journal) IS DISTINCT FROM '{OWNER}'"
)
_ADD_TO_DAY = """
    ON CONFLICT (day, product, currency) DO UPDATE
    SET earned = interest_day.earned + excluded.earned,
        restated = interest_day.restated + excluded.restated,
        posted = interest_day.posted + excluded.posted
"""


@dataclass(slots=True)
class Earner:
    account: int
    product: str
    currency: str
    since: date
    day: date
    # Its version before the entries that were backdated, and now.
    was: int
    seen: int
    posted: int
    accrued: int
    ended: bool


@dataclass(slots=True)
class Change:
    """To an accrual, booked on `day`. `posted` falls due; the others are in parts."""

    account: int
    day: date
    kind: str
    posted: int
    earned: int
    restated: int


async def take_turn(tx: Connection) -> None:
    """The runner and the closing of accounts both move accruals."""
    await tx.execute(
        "SET LOCAL work_mem = '32MB'; SELECT pg_advisory_xact_lock(hashtext('interest'))"
    )


async def next_span(tx: Connection, after: int, size: int) -> Span | None:
    (row,) = await tx.fetch(
        """
        SELECT min(account), max(account)
        FROM (SELECT account FROM accrual WHERE account > $1 ORDER BY account LIMIT $2) span
        """,
        after,
        size,
    )
    return None if row[0] is None else (row[0], row[1])


async def absorb(tx: Connection, span: Span) -> list[Earner]:
    """Take in new entries. Gives the accounts that have closed or had some for a day accrued."""
    rows = await tx.fetch(
        f"""
        WITH fresh AS (
            SELECT a.account, a.day, a.seen, p.version, p.status = 'closed' AS closed,
                   e.effective_date, e.net
            FROM accrual a JOIN position p USING (account)
            LEFT JOIN LATERAL (
                SELECT effective_date, {_NET} AS net FROM entry
                WHERE account = a.account AND version > a.seen AND {_NOT_INTEREST}
                GROUP BY effective_date
            ) e ON true
            WHERE a.account BETWEEN $1 AND $2 AND p.account BETWEEN $1 AND $2
              AND p.version > a.seen AND NOT a.is_reserve
        ), ahead AS (
            INSERT INTO accrual_ahead
            SELECT effective_date, account, net FROM fresh WHERE effective_date > day + 1
        ), moved AS (
            UPDATE accrual a SET seen = f.version, balance = balance + f.net, ended = closed
            FROM (
                SELECT account, min(seen) AS was, min(version) AS version,
                       bool_or(closed) AS closed,
                       coalesce(sum(net) FILTER (WHERE effective_date <= day + 1), 0) AS net,
                       bool_or(effective_date <= day AND net <> 0) AS backdated
                FROM fresh GROUP BY account
            ) f WHERE a.account = f.account AND a.account BETWEEN $1 AND $2
            RETURNING a.account, product, currency, since, day, was, seen, posted, accrued,
                      ended, backdated
        )
        SELECT * FROM moved WHERE ended OR (backdated AND since <= day)
        """,
        *span,
    )
    return [Earner(*row[:-1]) for row in rows]


async def movements(
    tx: Connection, earners: Sequence[Earner]
) -> dict[tuple[int, bool], dict[date, int]]:
    """By account and whether they came after `was`, its entries' net by day, without interest."""
    rows = await tx.fetch(
        f"""
        SELECT p.account, e.*
        FROM unnest($1::int[], $2::bigint[], $3::bigint[]) n (account, was, seen)
        JOIN position p USING (account), LATERAL (
            SELECT version > n.was, effective_date, {_NET} FROM entry
            WHERE account = n.account AND version <= n.seen AND {_NOT_INTEREST} GROUP BY 1, 2
        ) e
        """,
        *columns((each.account, each.was, each.seen) for each in earners),
    )
    found: dict[tuple[int, bool], dict[date, int]] = defaultdict(dict)
    for account, is_new, day, net in rows:
        found[account, is_new][day] = net
    return found


async def earn(
    tx: Connection, span: Span, day: date, parts: Mapping[str, int], paying: Sequence[str], on: date
) -> None:
    """Accrue `day` where that is still to do. `parts` is, by product, what one minor unit earns.

    The whole units of the products in `paying` fall due, and all is booked `on` that date. It is
    one update, as a page has no room for a further version of each row.
    """
    await tx.execute(
        f"""
        WITH step AS (
            SELECT *, CASE WHEN pays THEN div(accrued + parts, {PARTS}) ELSE 0 END AS units FROM (
                SELECT account, ctid AS place, product, currency, accrued,
                       product = ANY($6) AS pays,
                       CASE WHEN day < $3 AND balance > 0
                            THEN balance * ($5::numeric[])[array_position($4::text[], product)]
                            ELSE 0 END AS parts
                FROM accrual WHERE account BETWEEN $1 AND $2 AND NOT is_reserve AND NOT ended
                  AND (day < $3 OR (product = ANY($6) AND abs(accrued) >= {PARTS}))
                OFFSET 0
            ) earning
        ), moved AS (
            UPDATE accrual a
            SET day = greatest(day, $3), accrued = a.accrued + parts - units * {PARTS},
                posted = posted + units, balance = balance + units
            FROM step WHERE a.ctid = place
        ), due AS (
            INSERT INTO interest_due (account, day, kind, amount)
            SELECT account, $7, CASE WHEN units > 0 THEN 'interest' ELSE 'interest_adjustment' END,
                   units
            FROM step WHERE units <> 0
        )
        INSERT INTO interest_day (day, product, currency, earned, posted)
        SELECT $7, product, currency, sum(parts), sum(units) FROM step GROUP BY product, currency
        {_ADD_TO_DAY}
        """,
        *(*span, day, list(parts), list(parts.values()), list(paying), on),
    )
    await tx.execute(
        """
        WITH reached AS (
            DELETE FROM accrual_ahead WHERE day = $3::date + 1 AND account BETWEEN $1 AND $2
            RETURNING account, net
        )
        UPDATE accrual a SET balance = balance + r.net
        FROM (SELECT account, sum(net) AS net FROM reached GROUP BY account) r
        WHERE a.account = r.account
        """,
        *span,
        day,
    )


async def change(tx: Connection, changes: Sequence[Change], *, post: bool = True) -> None:
    """One for an account. Without `post`, no journal is owed for them."""
    await tx.execute(
        f"""
        WITH n (account, day, kind, units, earned, restated) AS (
            SELECT * FROM unnest(
                $1::int[], $2::date[], $3::text[], $4::numeric[], $5::numeric[], $6::numeric[]
            )
        ), moved AS (
            UPDATE accrual a
            SET posted = posted + units, balance = balance + units,
                accrued = accrued + earned + restated - units * {PARTS}
            FROM n WHERE a.account = n.account
            RETURNING n.day, product, currency, earned, restated, units
        ), due AS (
            INSERT INTO interest_due (account, day, kind, amount)
            SELECT account, day, kind, units FROM n WHERE units <> 0 AND $7
        )
        INSERT INTO interest_day
        SELECT day, product, currency, sum(earned), sum(restated), sum(units)
        FROM moved GROUP BY 1, 2, 3
        {_ADD_TO_DAY}
        """,
        *columns((c.account, c.day, c.kind, c.posted, c.earned, c.restated) for c in changes),
        post,
    )


async def advance_reserves(tx: Connection, day: date) -> list[Earner]:
    """Marks as accrued, and gives, those that were not yet."""
    rows = await tx.fetch(
        """
        UPDATE accrual a
        SET day = $1, (seen, ended) = (
            SELECT version, status = 'closed' FROM position WHERE account = a.account
        )
        WHERE is_reserve AND NOT ended AND day < $1
        RETURNING account, product, currency, since, day, 0::bigint, seen, posted, accrued, ended
        """,
        day,
    )
    return [Earner(*row) for row in rows]


async def reserve_movements(tx: Connection, reserve: Earner) -> dict[date, int]:
    """Its net by day, without interest. The totals cost the same however many entries it has."""
    rows = await tx.fetch(
        """
        SELECT day, sum(net) FROM (
            SELECT day, net FROM day_total WHERE heading = (SELECT code FROM account WHERE id = $1)
            UNION ALL
            SELECT day, -posted FROM interest_day WHERE day >= $2 AND product = $3 AND currency = $4
        ) parts GROUP BY day
        """,
        *(reserve.account, reserve.since, reserve.product, reserve.currency),
    )
    return {row[0]: row[1] for row in rows}


async def dues(pool: Pool, after: int, limit: int) -> list[Due]:
    rows = await pool.fetch(
        """
        SELECT number, (SELECT code FROM account WHERE id = d.account),
               (SELECT product FROM accrual WHERE account = d.account), day, kind, amount
        FROM interest_due d WHERE number > $1
        ORDER BY number LIMIT $2
        """,
        *(after, limit),
    )
    return [Due(*row) for row in rows]


async def forget(db: Pool | Connection, numbers: Sequence[int]) -> None:
    await db.execute(
        "DELETE FROM interest_due WHERE number = ANY($1::text::bigint[])", literal(numbers)
    )


async def take_back(tx: Connection, number: int) -> None:
    """Its journal was refused, so it is accrued again, and falls due with the next cycle's."""
    row = await tx.fetchrow(
        "DELETE FROM interest_due WHERE number = $1 RETURNING account, day, kind, amount", number
    )
    if row:
        await change(tx, [Change(row[0], row[1], row[2], -row[3], 0, 0)], post=False)

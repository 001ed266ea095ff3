"""Reads the daily totals, so the cost follows headings and days, not journals."""

from collections import defaultdict
from datetime import date
from fractions import Fraction

from counterfoil.common.chart import CUSTOMER_PREFIX, FLOAT_PREFIX, RESERVE_PREFIX
from counterfoil.common.database import Connection
from counterfoil.common.vocabulary import ProductKind
from counterfoil.ledger.days.store import MILLION
from counterfoil.ledger.interest.rules import PARTS

_IN_CURRENCY = "($3::text IS NULL OR currency = $3)"
# A heading's type and first names, up to $4 parts, and its currency.
_TO_DEPTH = """
    array_to_string((trim_array(string_to_array(heading, '.'), 1))[:$4], '.') || '.' || currency
"""
# A float or a reserve is a heading of its own. Any other asset that is in credit, such as an
# allowance for losses, is a deduction from the assets and is owed to nobody.
_OVERDRAWN = f"""
    CASE WHEN starts_with(heading, '{FLOAT_PREFIX}') OR starts_with(heading, '{RESERVE_PREFIX}')
         THEN greatest(-sum(net), 0) ELSE sum(overdrawn) END
"""


async def decimals(db: Connection) -> dict[str, int]:
    return {row[0]: row[1] for row in await db.fetch("SELECT code, decimals FROM asset")}


async def totals(
    db: Connection, first: date, last: date, currency: str | None, depth: int, limit: int
) -> list[tuple[str, str, int, int]]:
    """Currency, heading, debits less credits, and what is overdrawn, unless both are zero."""
    rows = await db.fetch(
        f"""
        SELECT currency, {_TO_DEPTH}, sum(net), sum(overdrawn) FROM (
            SELECT heading, currency, sum(net) AS net, {_OVERDRAWN} AS overdrawn FROM day_total
            WHERE day BETWEEN $1 AND $2 AND {_IN_CURRENCY} GROUP BY 1, 2
        ) whole GROUP BY 1, 2 HAVING sum(net) <> 0 OR sum(overdrawn) <> 0 LIMIT $5
        """,
        *(first, last, currency, depth, limit),
    )
    return [(row[0], row[1], row[2], row[3]) for row in rows]


async def accrued(
    db: Connection, first: date, last: date, currency: str | None
) -> list[tuple[ProductKind, str, int, int]]:
    """Kind, currency, and the parts that were unposted before `first` and after `last`."""
    rows = await db.fetch(
        f"""
        SELECT kind, currency, coalesce(sum(parts) FILTER (WHERE day < $1), 0), sum(parts) FROM (
            SELECT kind, currency, day, earned + restated - posted * {PARTS} AS parts
            FROM interest_day JOIN product ON code = product WHERE day <= $2 AND {_IN_CURRENCY}
        ) unposted GROUP BY 1, 2
        """,
        *(first, last, currency),
    )
    return [(row[0], row[1], row[2], row[3]) for row in rows]


async def reserves_elsewhere(db: Connection, day: date) -> dict[str, int]:
    """By currency, what is in accounts that have a reserve product and another kind of name."""
    rows = await db.fetch(
        f"""
        SELECT currency, sum(net) FROM day_total WHERE day <= $1 AND heading IN (
            SELECT code FROM accrual JOIN account ON id = accrual.account
            WHERE is_reserve AND NOT starts_with(code, '{RESERVE_PREFIX}')
        ) GROUP BY 1
        """,
        day,
    )
    return {row[0]: row[1] for row in rows}


async def reserve_ratio(db: Connection, day: date) -> Fraction:
    """That day's, or the nearest business day's."""
    millionths: int = await db.fetchval(
        "SELECT reserve_ratio FROM business_day ORDER BY abs(day - $1) LIMIT 1", day
    )
    return Fraction(millionths, MILLION)


async def finished_days(db: Connection, first: date, last: date) -> list[date]:
    rows = await db.fetch(
        """
        SELECT day FROM business_day
        WHERE day BETWEEN $1 AND $2 AND finished_at IS NOT NULL ORDER BY day
        """,
        first,
        last,
    )
    return [row[0] for row in rows]


async def deposits(
    db: Connection, first: date, last: date, currency: str | None
) -> dict[date, dict[str, int]]:
    """What they rose by, by day and currency. All that came earlier is under `first`."""
    rows = await db.fetch(
        f"""
        SELECT greatest(day, $1), currency, sum(overdrawn - net) FROM day_total
        WHERE starts_with(heading, '{CUSTOMER_PREFIX}') AND day <= $2 AND {_IN_CURRENCY}
        GROUP BY 1, 2
        """,
        *(first, last, currency),
    )
    found: dict[date, dict[str, int]] = defaultdict(dict)
    for day, its_currency, rise in rows:
        found[day][its_currency] = rise
    return found


async def interest(
    db: Connection, first: date, last: date, currency: str | None
) -> dict[date, dict[str, dict[ProductKind, tuple[int, int]]]]:
    """By day, currency and kind, the parts that were earned and restated."""
    rows = await db.fetch(
        f"""
        SELECT day, currency, kind, sum(earned), sum(restated)
        FROM interest_day JOIN product ON code = product
        WHERE day BETWEEN $1 AND $2 AND {_IN_CURRENCY} GROUP BY 1, 2, 3
        """,
        *(first, last, currency),
    )
    found: dict[date, dict[str, dict[ProductKind, tuple[int, int]]]] = defaultdict(dict)
    for day, its_currency, kind, earned, restated in rows:
        found[day].setdefault(its_currency, {})[kind] = earned, restated
    return found

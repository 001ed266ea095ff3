"""Finds the lines of a new statement that earlier ones have brought already.

Lines are paired one to one, so two equal lines in a statement stay two. Each test in turn pairs
lines of one day and amount. Within a format a line is always written the same way, so a difference
means another line. Across formats it may mean nothing.
"""

from collections.abc import Collection
from datetime import date

from counterfoil.common.database import Connection
from counterfoil.payments.reconciliation.working import PATIENCE

# The keys that two lines must share, and whether that is enough only across formats.
_TESTS = (
    ("ARRAY[digest]", False),
    ("ARRAY[bank_key]", False),
    ("keys", True),
    ("ARRAY[0]", True),
)


async def prepare(tx: Connection) -> None:
    await tx.execute(
        """
        CREATE TEMP TABLE compared (
            new boolean, number bigint, other_format boolean, day date, total numeric,
            currency text, digest bigint, bank_key bigint, keys bigint[]
        ) ON COMMIT DROP
        """
    )


async def repeated_at_no_cost(
    tx: Connection, index: int, account: int, days: tuple[date, date], among: Collection[int]
) -> set[int]:
    """The statements whose lines in these days add up to zero, and are all in the new one too.

    Such a statement closes on the new one's opening balance although they overlap, as happens
    daily on an account that is swept.
    """
    if not among:
        return set()
    rows = await tx.fetch(
        """
        SELECT statement FROM (
            SELECT statement, day, total, count(*) AS had FROM item
            WHERE account = $2 AND day BETWEEN $3 AND $4 AND total IS NOT NULL
              AND statement = ANY($5) GROUP BY 1, 2, 3
        ) old LEFT JOIN (
            SELECT day, total, count(*) AS has FROM arrived WHERE statement = $1 GROUP BY 1, 2
        ) new USING (day, total)
        GROUP BY 1 HAVING sum(total * had) = 0 AND bool_and(coalesce(has, 0) >= had)
        """,
        *(index, account, *days, list(among)),
        timeout=PATIENCE,
    )
    return {row[0] for row in rows}


async def drop_known(
    tx: Connection,
    index: int,
    format: str,
    account: int,
    days: tuple[date, date],
    apart: Collection[int],
) -> int:
    """Delete them from `arrived`, and count them. The statements `apart` are not looked at."""
    earlier = await tx.execute(
        """
        INSERT INTO compared
        SELECT false, item.number, split_part(format, '.', 1) <> split_part($1, '.', 1), day,
               total, currency, digest, bank_key, coalesce(line_keys, keys)
        FROM item JOIN statement ON statement.number = item.statement
        WHERE item.account = $2 AND day BETWEEN $3 AND $4 AND total IS NOT NULL
          AND item.statement <> ALL($5)
        """,
        *(format, account, *days, list(apart)),
        timeout=PATIENCE,
    )
    if earlier == "INSERT 0 0":
        return 0
    await tx.execute(
        """
        INSERT INTO compared
        SELECT true, line, true, day, total, currency, digest, bank_key, coalesce(line_keys, keys)
        FROM arrived WHERE statement = $1 AND total IS NOT NULL
        """,
        index,
        timeout=PATIENCE,
    )
    await tx.execute("ANALYZE compared (new)")
    known = sum([await _pair(tx, index, keys, across) for keys, across in _TESTS])
    await tx.execute("TRUNCATE compared")
    return known


async def _pair(tx: Connection, index: int, keys: str, across: bool) -> int:
    count: int = await tx.fetchval(
        f"""
        WITH ranked AS (
            SELECT new, number, day, total, currency, key, row_number()
                OVER (PARTITION BY day, key, total, currency, new ORDER BY number) AS rank
            FROM compared, unnest({keys}) key WHERE key IS NOT NULL AND (other_format OR NOT $2)
        ),
        possible AS (
            SELECT min(number) FILTER (WHERE new) AS line, min(number) FILTER (WHERE NOT new) AS old
            FROM ranked GROUP BY day, key, total, currency, rank HAVING count(*) = 2
        ),
        pair AS (
            SELECT min(line) AS line, old
            FROM (SELECT line, min(old) AS old FROM possible GROUP BY line) _ GROUP BY old
        ),
        used AS (
            DELETE FROM compared USING (
                SELECT true, line FROM pair UNION ALL SELECT false, old FROM pair
            ) AS paired (new, number)
            WHERE (compared.new, compared.number) = (paired.new, paired.number)
        ),
        gone AS (DELETE FROM arrived USING pair WHERE statement = $1 AND arrived.line = pair.line)
        SELECT count(*) FROM pair
        """,
        *(index, across),
        timeout=PATIENCE,
    )
    return count

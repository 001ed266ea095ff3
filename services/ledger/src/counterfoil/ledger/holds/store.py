from collections.abc import Collection
from datetime import datetime
from typing import Literal

from counterfoil.common.database import Connection, Pool, literal

Ending = Literal["captured", "released", "expired"]

# What an account in `position p` holds now, whether or not its due holds have been swept.
HELD_NOW = """
    CASE WHEN p.held = 0 THEN 0 ELSE p.held - (
        SELECT coalesce(sum(amount), 0) FROM open_hold
        WHERE account = p.account AND expires_at <= statement_timestamp()
    ) END
"""


async def due(tx: Connection, accounts: list[int], now: datetime, limit: int) -> list[str]:
    rows = await tx.fetch(
        """
        SELECT id::text FROM open_hold
        WHERE account = ANY($1::text::integer[]) AND expires_at <= $2
        ORDER BY expires_at, version LIMIT $3
        """,
        literal(accounts),
        now,
        limit,
    )
    return [row[0] for row in rows]


async def accounts_with_due(pool: Pool, limit: int) -> list[str]:
    """The account of each of the longest overdue holds."""
    rows = await pool.fetch(
        """
        SELECT (SELECT code FROM account WHERE id = open_hold.account) FROM open_hold
        WHERE expires_at <= statement_timestamp() ORDER BY expires_at LIMIT $1
        """,
        limit,
    )
    return [row[0] for row in rows]


async def endings(
    database: Connection | Pool, ids: Collection[str]
) -> dict[str, tuple[Ending, str]]:
    """For each of these holds that has ended, how, and the id of what ended it."""
    if not ids:
        return {}
    rows = await database.fetch(
        """
        SELECT hold::text, cause, id::text FROM account_change
        WHERE hold = ANY($1) AND cause IN ('released', 'expired')
        UNION ALL
        SELECT captures::text, 'captured', id::text FROM journal WHERE captures = ANY($1)
        """,
        list(ids),
    )
    return {hold: (how, by) for hold, how, by in rows}


async def still_held(pool: Pool, code: str, after: int, limit: int) -> list[str] | None:
    """Ids, oldest first, or None if there is no such account."""
    ids: list[str] | None = await pool.fetchval(
        """
        SELECT array(
            SELECT h.id::text FROM open_hold h
            WHERE h.account = a.id AND version > $2
              AND (expires_at <= statement_timestamp()) IS NOT TRUE
            ORDER BY version LIMIT $3
        )
        FROM account a WHERE code = $1
        """,
        code,
        after,
        limit,
    )
    return ids

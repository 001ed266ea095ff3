"""The daily positions: what each heading moved by on each effective date.

A heading is an account's code, except that the many accounts of customers are taken together:
liabilities and loans go by their first two names, as `liability.customer.EUR` and `asset.loan.GBP`.
The totals only ever add, so a backdated journal is folded like any other.
"""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import date

from counterfoil.common.database import Connection, Pool, surviving, transaction
from counterfoil.ledger import horizon

# Of a row of `account`.
HEADING = """
    CASE WHEN starts_with(code, 'liability.') OR starts_with(code, 'asset.loan.')
         THEN split_part(code, '.', 1) || '.' || split_part(code, '.', 2) || '.' || currency
         ELSE code END
"""
_RECORDS_A_STEP = 100_000
_WORTH_FOLDING = 500


def summed(entries: str) -> str:
    """A query for rows of `day_total`, from the entries that meet this condition."""
    return f"""
        SELECT {HEADING} AS heading, day, currency, sum(net) AS net FROM (
            SELECT account, effective_date AS day,
                   sum(CASE WHEN debit THEN amount ELSE -amount END) AS net
            FROM entry WHERE {entries} GROUP BY 1, 2
        ) e, LATERAL (SELECT code, currency FROM account WHERE id = e.account LIMIT 1) a
        GROUP BY 1, 2, 3
    """


async def fold(pool: Pool, between_steps: Callable[[], Awaitable[None]] | None = None) -> None:
    """Bring in at least every journal that was acknowledged before this call."""
    last = await horizon.settled(pool)
    while await _fold_some(pool, last):
        if between_steps:
            await between_steps()


class Folding:
    """Folds ahead of the reports, so that each finds little left to do. Idle, it only waits."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._asked_at = 0
        self._due = asyncio.Event()

    def note(self, highest: int) -> None:
        if highest - self._asked_at >= _WORTH_FOLDING:
            self._asked_at = highest
            self._due.set()

    async def run(self) -> None:
        while await self._due.wait():
            self._due.clear()
            with surviving("folding the daily totals"):
                await fold(self._pool)


async def _fold_some(pool: Pool, last: int) -> bool:
    async with transaction(pool) as tx:
        done: int = await tx.fetchval("SELECT through FROM folded FOR UPDATE")
        if done >= last:
            return False
        await tx.execute("SET LOCAL work_mem = '32MB'")
        through = min(last, done + _RECORDS_A_STEP)
        await tx.execute(
            f"""
            WITH moved AS (UPDATE folded SET through = $2)
            INSERT INTO day_total AS total
            {summed("journal > $1 AND journal <= $2")}
            ON CONFLICT (heading, day) DO UPDATE SET net = total.net + excluded.net
            """,
            done,
            through,
        )
    return through < last


async def rebuild(tx: Connection) -> None:
    """No journal may be in progress."""
    await tx.execute(
        f"""
        UPDATE folded SET through = ({horizon.HIGHEST});
        DELETE FROM day_total;
        INSERT INTO day_total {summed("true")};
        """
    )


async def movements(db: Connection, heading: str) -> dict[date, int]:
    """Debits less credits."""
    rows = await db.fetch("SELECT day, net FROM day_total WHERE heading = $1", heading)
    return {row[0]: row[1] for row in rows}

"""The daily totals: what each heading moved by on each effective date.

A heading is an account's code, except that the many accounts of customers are taken together:
liabilities and loans go by their first two names, as `liability.customer.EUR` and `asset.loan.GBP`.
The totals only ever add, so a backdated journal is folded like any other.
"""

from collections.abc import Awaitable, Callable
from datetime import date

from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.ledger import horizon

# Of a row of `account`.
_HEADING = """
    CASE WHEN starts_with(code, 'liability.') OR starts_with(code, 'asset.loan.')
         THEN split_part(code, '.', 1) || '.' || split_part(code, '.', 2) || '.' || currency
         ELSE code END
"""
_RECORDS_A_STEP = 50_000
# What `day_total` should hold, given a condition on entries. It reads every account.
SUMMED = f"""
    SELECT heading, effective_date AS day, a.currency,
           sum(CASE WHEN debit THEN amount ELSE -amount END) AS net
    FROM entry JOIN (SELECT id, {_HEADING} AS heading, currency FROM account OFFSET 0) a
        ON a.id = account
    WHERE {{}} GROUP BY 1, 2, 3
"""


async def fold(pool: Pool, after_step: Callable[[], Awaitable[None]] | None = None) -> None:
    """Bring in at least every journal that was acknowledged before this call."""
    last = await horizon.settled(pool)
    while await _fold_some(pool, last):
        if after_step:
            await after_step()


async def unfolded(pool: Pool) -> int:
    """About how many records the totals lack."""
    behind: int = await pool.fetchval(f"SELECT ({horizon.HIGHEST}) - through FROM folded")
    return behind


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
            SELECT {_HEADING}, day, currency, sum(net) FROM (
                SELECT account, effective_date AS day,
                       sum(CASE WHEN debit THEN amount ELSE -amount END) AS net
                FROM entry WHERE journal > $1 AND journal <= $2 GROUP BY 1, 2
            ) e, LATERAL (SELECT code, currency FROM account WHERE id = e.account LIMIT 1) a
            GROUP BY 1, 2, 3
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
        INSERT INTO day_total {SUMMED.format("true")};
        """
    )


async def movements(db: Connection, heading: str) -> dict[date, int]:
    """Debits less credits."""
    rows = await db.fetch("SELECT day, net FROM day_total WHERE heading = $1", heading)
    return {row[0]: row[1] for row in rows}

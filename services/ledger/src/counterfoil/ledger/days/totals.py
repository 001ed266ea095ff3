"""The daily totals: what each heading moved by on each effective date.

A heading is an account's code, except that the many accounts of customers are taken together:
liabilities and loans go by their first two names, as `liability.customer.EUR` and `asset.loan.GBP`.
Such a heading also has `overdrawn`, the part that stands on the wrong side, so that a report need
not net one account against another. The totals only ever add, so a backdated journal is folded like
any other.
"""

from collections.abc import Awaitable, Callable
from datetime import date

from counterfoil.common.chart import CUSTOMER_PREFIX
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.ledger import horizon
from counterfoil.ledger.days import overdrafts, suspense

# Of a row of `account`.
_SHARES_HEADING = "(starts_with(code, 'liability.') OR starts_with(code, 'asset.loan.'))"
_HEADING = f"""
    CASE WHEN {_SHARES_HEADING}
         THEN split_part(code, '.', 1) || '.' || split_part(code, '.', 2) || '.' || currency
         ELSE code END
"""
# `sign` turns debits less credits into a movement on the account's normal side.
ACCOUNT_COLUMNS = f"""
    {_HEADING} AS heading, currency, {_SHARES_HEADING} AS shares_heading,
    CASE WHEN debit_normal THEN 1 ELSE -1 END AS sign
"""
_RECORDS_A_STEP = 50_000

# It folds the journals after $1, up to $2. `today` is the business day that the last was made on.
_FOLD = f"""
    WITH bounds AS MATERIALIZED (
        SELECT latest_day, coalesce((
            SELECT max(day) FROM business_day WHERE started_at <= (
                SELECT recorded_at FROM journal WHERE number <= $2 ORDER BY number DESC LIMIT 1
            )
        ), (SELECT day FROM books)) AS today FROM folded
    ), moved AS MATERIALIZED (
        SELECT *, CASE sign WHEN 1 THEN debits ELSE credits END AS raises,
               CASE sign WHEN 1 THEN credits ELSE debits END AS lowers
        FROM (
            SELECT account, effective_date AS day,
                   sum(CASE WHEN debit THEN amount ELSE -amount END) AS net,
                   bool_or(debit) AS debits, bool_or(NOT debit) AS credits,
                   min(version) AS first, max(version) AS last, min(balance) AS lowest
            FROM entry WHERE journal > $1 AND journal <= $2 GROUP BY 1, 2
        ) e, LATERAL (SELECT {ACCOUNT_COLUMNS} FROM account WHERE id = e.account LIMIT 1) a
    ), {overdrafts.CHANGES}, summed AS (
        INSERT INTO day_total AS total (heading, day, currency, net, overdrawn)
        SELECT heading, day, currency, sum(net), sum(change) FROM (
            SELECT heading, day, currency, net, 0 AS change FROM moved
            UNION ALL
            SELECT heading, day, currency, 0, change FROM overdrawn WHERE change <> 0
        ) parts GROUP BY 1, 2, 3
        ON CONFLICT (heading, day) DO UPDATE
        SET net = total.net + excluded.net, overdrawn = total.overdrawn + excluded.overdrawn
    ), advanced AS (
        UPDATE folded SET through = $2, latest_day = greatest(
            latest_day, (SELECT max(day) FROM moved, bounds WHERE day <= today)
        )
    )
    SELECT account, heading, min(first), max(last) FROM moved
    WHERE heading = 'liability.suspense.' || currency
      AND heading = (SELECT code FROM account WHERE id = moved.account)
    GROUP BY 1, 2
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
        through = min(last, done + _RECORDS_A_STEP)
        await _fold(tx, done, through)
    return through < last


async def _fold(tx: Connection, after: int, through: int) -> None:
    # The planner has no statistics for the statement's own steps, and would compile it each time.
    await tx.execute("SET LOCAL work_mem = '32MB'; SET LOCAL jit = off")
    for account, heading, first, last in await tx.fetch(_FOLD, after, through):
        await suspense.fold(tx, account, heading, first, last)


async def rebuild(tx: Connection) -> None:
    """No journal may be in progress."""
    await tx.execute(
        """
        UPDATE folded SET through = 0, latest_day = DEFAULT;
        DELETE FROM day_total;
        DELETE FROM day_balance;
        DELETE FROM suspense_entry;
        """
    )
    await _fold(tx, 0, await tx.fetchval(horizon.HIGHEST))


async def reserve_bases(db: Connection, currency: str, since: date) -> dict[date, int]:
    """The closing deposits that each business day's required reserve is a part of.

    An overdrawn account does not lower them, except on a day that is marked `nets_overdrafts`.
    """
    rows = await db.fetch(
        """
        SELECT day, CASE WHEN nets_overdrafts THEN greatest(net, 0) ELSE net + overdrawn END FROM (
            SELECT day, nets_overdrafts, coalesce(-sum(net) OVER upto, 0) AS net,
                   coalesce(sum(overdrawn) OVER upto, 0) AS overdrawn
            FROM business_day FULL JOIN (SELECT * FROM day_total WHERE heading = $1) t USING (day)
            WINDOW upto AS (ORDER BY day)
        ) closing WHERE day >= $2 AND nets_overdrafts IS NOT NULL
        """,
        *(CUSTOMER_PREFIX + currency, since),
    )
    return {row[0]: row[1] for row in rows}

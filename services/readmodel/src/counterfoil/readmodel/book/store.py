from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import get_args

from counterfoil.common import restores
from counterfoil.common.chart import CUSTOMER_PREFIX, FLOAT_PREFIX, RESERVE_PREFIX
from counterfoil.common.database import Connection, Pool
from counterfoil.common.messages.payments import PaymentStatus
from counterfoil.common.money import format_balances
from counterfoil.readmodel import freshness
from counterfoil.readmodel.book import rules
from counterfoil.readmodel.book.model import AccountBalance, Book
from counterfoil.readmodel.parts import LIVE
from counterfoil.readmodel.projections.deferrals import DEFERRED

_AMONG = "generation = ANY($1)"
# The parts of the totals that are dated in the future, under headings of their own. A customer's
# future credit is among the deposits only as far as the account is above zero. The rest of it
# hides an overdraft.
_FUTURE = f"""
    SELECT split_part(code, '.', -1), 'future.' || heading, decimals, part.amount
    FROM deferral, LATERAL (
        SELECT posted, decimals, least(amount, greatest(posted, 0)) AS above_zero FROM balance b
        WHERE (b.generation, b.code) = (deferral.generation, deferral.code)
          AND b.version <= deferral.version LIMIT 1
    ) account, LATERAL (
        VALUES ('deposit', '{CUSTOMER_PREFIX}', above_zero),
               ('overdraft', '{CUSTOMER_PREFIX}', deferral.amount - above_zero),
               ('liability', 'liability.', above_zero),
               ('float', '{FLOAT_PREFIX}', deferral.amount),
               ('reserve', '{RESERVE_PREFIX}', deferral.amount)
    ) part (heading, prefix, amount)
    WHERE {_AMONG} AND deferral.amount > 0 AND starts_with(code, prefix)
"""


async def book(
    snapshot: Connection,
    reserve_ratio: str,
    among: Mapping[str, int],
    regions: Collection[str] = (),
) -> Book:
    """The sum of some regions' parts. For the whole bank, `regions` are all their names."""
    fresh, ids = await freshness.read(snapshot, among), list(among.values())
    counts = f"SELECT name, sum(count)::bigint FROM tally WHERE {_AMONG} GROUP BY name"
    tallies = {row[0]: row[1] for row in await snapshot.fetch(counts, ids)}
    totals: dict[tuple[str, int], dict[str, int]] = defaultdict(dict)
    for currency, decimals, heading, amount in await snapshot.fetch(
        # Two regions may have registered one asset with different decimals.
        f"""
        SELECT currency, places, heading, trunc(sum(amount * 10::numeric ^ (places - decimals)))
        FROM (
            SELECT *, max(decimals) OVER (PARTITION BY currency) AS places FROM (
                SELECT currency, heading, decimals, amount FROM total WHERE {_AMONG}
                UNION ALL {_FUTURE}
            ) part
        ) total
        GROUP BY 1, 2, 3 ORDER BY currency
        """,
        ids,
    ):
        totals[currency, decimals][heading] = amount
    has_gaps = f"SELECT EXISTS (SELECT FROM balance WHERE {_AMONG} AND gaps IS NOT NULL)"
    return Book(
        customers=tallies.get("customers", 0),
        accounts=tallies.get("accounts", 0),
        journals=tallies.get("journals", 0),
        payments={
            status: tallies.get(f"payments.{status}", 0) for status in get_args(PaymentStatus)
        },
        currencies={
            currency: rules.currency_totals(
                rules.consolidated(by_heading, regions), decimals, reserve_ratio
            )
            for (currency, decimals), by_heading in totals.items()
        },
        settled=not await snapshot.fetchval(f"{has_gaps} OR {restores.OPEN}", ids),
        as_of=fresh.as_of,
        lag_ms=fresh.lag_ms,
        regions=[],
    )


async def balance(pool: Pool, code: str, region: str) -> AccountBalance | None:
    fresh = await freshness.read(pool, [region])
    part = f"generation = (SELECT id FROM part WHERE {LIVE} AND region = $2)" if region else LIVE
    row = await pool.fetchrow(
        f"SELECT posted, held, decimals, {DEFERRED}, version, gaps IS NULL AND NOT {restores.OPEN} "
        f"FROM balance WHERE {part} AND code = $1",
        *((code, region) if region else (code,)),
    )
    if row is None:
        return None
    posted, held, decimals, deferred, version, settled = row
    amounts = format_balances(posted, held, decimals, deferred)
    return AccountBalance(code, *amounts, version, settled, fresh.as_of, fresh.lag_ms)

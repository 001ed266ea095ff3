from collections import defaultdict
from typing import get_args

from counterfoil.common import restores
from counterfoil.common.database import Connection, Pool
from counterfoil.common.messages.payments import PaymentStatus
from counterfoil.common.money import format_balances
from counterfoil.readmodel import freshness
from counterfoil.readmodel.book import rules
from counterfoil.readmodel.book.model import AccountBalance, Book

LIVE = "generation = (SELECT id FROM generation WHERE state = 'live')"


async def book(snapshot: Connection, reserve_ratio: str) -> Book:
    fresh = await freshness.read(snapshot)
    tallies = {
        r[0]: r[1] for r in await snapshot.fetch(f"SELECT name, count FROM tally WHERE {LIVE}")
    }
    totals: dict[tuple[str, int], dict[str, int]] = defaultdict(dict)
    for currency, decimals, heading, amount in await snapshot.fetch(
        f"SELECT currency, decimals, heading, amount FROM total WHERE {LIVE} ORDER BY currency"
    ):
        totals[currency, decimals][heading] = amount
    has_gaps = f"SELECT EXISTS (SELECT FROM balance WHERE {LIVE} AND gaps IS NOT NULL)"
    return Book(
        customers=tallies.get("customers", 0),
        accounts=tallies.get("accounts", 0),
        journals=tallies.get("journals", 0),
        payments={
            status: tallies.get(f"payments.{status}", 0) for status in get_args(PaymentStatus)
        },
        currencies={
            currency: rules.currency_totals(by_heading, decimals, reserve_ratio)
            for (currency, decimals), by_heading in totals.items()
        },
        settled=not await snapshot.fetchval(f"{has_gaps} OR {restores.OPEN}"),
        as_of=fresh.as_of,
        lag_ms=fresh.lag_ms,
    )


async def balance(pool: Pool, code: str) -> AccountBalance | None:
    fresh = await freshness.read(pool)
    row = await pool.fetchrow(
        f"SELECT posted, held, decimals, version, gaps IS NULL AND NOT {restores.OPEN} "
        f"FROM balance WHERE {LIVE} AND code = $1",
        code,
    )
    if row is None:
        return None
    posted, held, decimals, version, settled = row
    amounts = format_balances(posted, held, decimals)
    return AccountBalance(code, *amounts, version, settled, fresh.as_of, fresh.lag_ms)

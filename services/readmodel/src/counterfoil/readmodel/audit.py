"""Checks that the read model's sums are the sums of its own rows."""

from collections import Counter
from collections.abc import AsyncIterator

from counterfoil.common.chart import currency_of
from counterfoil.common.database import Connection
from counterfoil.readmodel.projections.rules import NETTED_IN_SUSPENSE, contributions, overdraft
from counterfoil.readmodel.trends.model import DAY


async def faults(snapshot: Connection, part: int) -> AsyncIterator[str]:
    its = f"generation = {part}"
    sums: Counter[tuple[str, str]] = Counter()
    async for code, posted, held, gaps in snapshot.cursor(
        f"SELECT code, posted, held, gaps FROM balance WHERE {its}", prefetch=1000
    ):
        for heading, amount in contributions(code, posted, held) + overdraft(code, 0, posted):
            sums[currency_of(code), heading] += amount
        if gaps:
            yield f"the read model has not seen versions {gaps:.200} of {code}"
    for currency, netted in await snapshot.fetch(
        f"SELECT currency, sum(netted) FROM suspense_entry WHERE {its} GROUP BY currency"
    ):
        sums[currency, NETTED_IN_SUSPENSE] += netted
    for currency, heading, amount in await snapshot.fetch(
        f"SELECT currency, heading, amount FROM total WHERE {its}"
    ):
        sums[currency, heading] -= amount
    for (currency, heading), difference in sums.items():
        if difference:
            yield f"the read model's {currency} {heading} total is out by {-difference} minor units"
    for (series,) in await snapshot.fetch(
        f"""
        SELECT name FROM total, concat(currency, '.', heading) AS name
        LEFT JOIN (
            SELECT series, sum(change) FROM trend WHERE {its} AND seconds = {DAY} GROUP BY series
        ) days ON series = name
        WHERE {its} AND heading <> 'held' AND amount <> coalesce(sum, 0)
        """
    ):
        yield f"the read model's history of {series} does not add up to its total"
    for name, tallied, counted in await snapshot.fetch(
        f"""
        SELECT name, coalesce(tallied.count, 0), coalesce(counted.count, 0)
        FROM (SELECT name, count FROM tally WHERE {its}) tallied FULL JOIN (
            SELECT 'accounts' AS name, count(*) FROM balance WHERE {its}
            UNION ALL SELECT 'customers', count(*) FROM customer WHERE {its}
            UNION ALL SELECT 'journals', sum(change) FROM trend
                WHERE {its} AND seconds = {DAY} AND series = 'journals'
            UNION ALL SELECT 'payments.' || status, count(*) FROM payment
                WHERE {its} GROUP BY status
        ) counted USING (name)
        """
    ):
        if tallied != counted:
            yield f"the read model shows {tallied} {name}, but holds {counted}"

import random
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from counterfoil.common.database import open_pool
from counterfoil.common.messages import ledger as events
from counterfoil.common.money import format_amount, parse_written
from counterfoil.readmodel.console.overview import charts
from counterfoil.readmodel.console.templates import grouped, percent
from counterfoil.readmodel.trends.store import remove_old_slots
from support.basics import eventually, ok

TYPES = {"account_opened": events.ACCOUNT_OPENED, "journal_posted": events.JOURNAL_POSTED}


async def test_totals_over_time_are_exact_in_any_order_and_outlive_their_finer_slots(books, ledger):
    await books.open("asset.loan.1.EUR")
    await books.fund("mina", "100")
    await books.transfer("asset.loan.1.EUR", "omar", "20")
    await books.transfer("mina", "omar", "5")
    await books.transfer("omar", "float", "0.01")
    published = await ledger.take_outbox("ledger")
    for (_, journal), days in zip(published[-4:], (10, 5, 5, 0), strict=True):
        journal["recorded_at"] = (datetime.now(UTC) - timedelta(days=days)).isoformat()
    await ledger.start("readmodel")
    for type, body in random.Random(1).sample(published * 2, 2 * len(published)):
        await ledger.send("ledger.events", TYPES[type], body)

    async def steps(**query):
        trend = ok(await ledger.readmodel.get("/v1/trend", params={"currency": "EUR", **query}))
        shown = [
            (point["journals"], *map(point["totals"].get, ("float", "deposits", "headroom")))
            for point in trend["intervals"]
        ]
        return trend["span"], [shown[0], *(point for point in shown if point[0])]

    async def has_settled():
        return len((await steps())[1]) == 4

    await eventually(has_settled)
    async with open_pool(ledger.database.dsn("readmodel"), "readmodel") as pool:
        await remove_old_slots(pool)
        assert await pool.fetchval("SELECT count(DISTINCT (seconds, start)) FROM trend") == 3 + 2
    last = (1, "99.99", "119.99", "81.99")
    assert await steps() == (
        "month",
        [
            (0, "0.00", "0.00", "0.00"),
            (1, "100.00", "100.00", "85.00"),
            (2, "100.00", "120.00", "82.00"),
            last,
        ],
    )
    assert await steps(span="minutes") == ("minutes", [(0, "100.00", "120.00", "82.00"), last])


@given(st.lists(st.integers(-(10**77), 10**77), min_size=1, max_size=5), st.integers(0, 18))
def test_an_axis_takes_in_every_amount_and_zero(units, decimals):
    amounts = [format_amount(each, decimals) for each in units]
    marks = map(parse_written, charts.lines(units, {"a": amounts}).marks)
    marks = [whole * 10 ** (decimals - places) for whole, places in marks]
    assert marks[0] >= max(units) and marks[-1] <= min(units)
    assert 0 in marks and 2 <= len(marks) <= 6


@pytest.mark.parametrize(
    ("write", "value", "written"),
    [
        (grouped, "-0.01", "-0.01"),
        (grouped, "1000", "1,000"),
        (grouped, "-1234567.000000000000000001", "-1,234,567.000000000000000001"),
        (percent, "0.9999", "99.99%"),
        (percent, "-0.000001", "-0.0001%"),
        (percent, "12.5", "1,250%"),
    ],
)
def test_figures_are_written_exactly(write, value, written):
    assert write(value) == written

"""A read model in either region shows the whole bank."""

from contextlib import AsyncExitStack
from datetime import UTC, datetime

import pytest

from counterfoil.cli import rebuilding
from counterfoil.cli.settings import Peer
from counterfoil.cli.target import Target
from counterfoil.common.database import open_pool
from counterfoil.common.messages.topics import OWNERS
from counterfoil.readmodel.rebuilds.store import remove_retired
from support.basics import eventually, ok, refusal
from support.books import code
from support.days import Days
from support.lending import Borrower, headroom
from support.listening import listening
from support.regions import MINA, OMAR, audit, two_regions


@pytest.fixture
async def regions(servers):
    async with two_regions(servers) as both:
        yield both


async def book(bank, **query):
    """Once it counts all that has been committed."""
    now = datetime.now(UTC)

    async def current():
        found = ok(await bank.readmodel.get("/v1/book", params=query))
        return found["as_of"] and datetime.fromisoformat(found["as_of"]) > now and found

    return await eventually(current)


def figures(book):
    euros = book["currencies"]["EUR"]
    return book["accounts"], book["journals"], euros["float"], euros["liabilities"], book["settled"]


async def test_both_regions_show_the_whole_bank_and_a_rebuild_shows_it_again(regions):
    eu, us = regions
    await us.books.fund(OMAR, "11")
    await eu.paying.pay(MINA, OMAR, "30")
    whole = figures(await book(eu))
    assert whole[1:] == (5, "211.00", "211.00", True)
    assert figures(await book(us)) == whole
    assert figures(await book(eu, region="us"))[1:] == (
        3,
        "111.00",
        "141.00",
        True,
    )  # eu owes it 30.00
    trend = ok(await eu.readmodel.get("/v1/trend", params={"currency": "EUR"}))["intervals"]
    assert (sum(i["journals"] for i in trend), trend[-1]["totals"]["float"]) == (5, "211.00")
    assert trend[-1]["totals"]["liabilities"] == "211.00"

    async def posted(account, **query):
        return ok(await eu.readmodel.get(f"/v1/balances/{code(account)}", params=query))["posted"]

    shown = [await posted("float"), await posted("float", region="us"), await posted(OMAR)]
    assert shown == ["100.00", "111.00", "141.00"]
    assert refusal(await eu.readmodel.get("/v1/book?region=mars")) == (404, "not_found")

    await eu.database.tamper("readmodel", "UPDATE balance SET posted = 1 WHERE generation < 0")
    assert any(fault.startswith(f"region us: {OMAR}") for fault in await audit(eu, wait=0))
    async with AsyncExitStack() as stack:
        ours, theirs = [
            {
                n: await stack.enter_async_context(listening(b.apis[n]))
                for n in (*OWNERS, "readmodel")
            }
            for b in regions
        ]
        target = Target(ours, {}, eu.database.token(), True, peers={"us": Peer(urls=theirs)})
        await rebuilding.readmodel(target, print)
    async with open_pool(eu.database.dsn("readmodel"), "readmodel") as pool:
        await remove_retired(pool)
        assert await pool.fetchval("SELECT count(*) FROM balance") == whole[0]
    assert figures(await book(eu)) == figures(await book(us)) == whole
    assert await audit(eu) == []


async def test_a_region_stays_ready_and_lends_its_own_room_while_the_other_is_silent(regions):
    eu, us = regions
    for bank in regions:
        await Days(bank.books).product("personal", "loan", "0.0365", "monthly")
    await us.books.open("asset.loan.lena.EUR")
    ok(await us.books.transfer("asset.loan.lena.EUR", "float", "95"))
    await book(eu)
    # Each has 85.00 of room from its deposits, and us has lent 95.00.
    assert [(await headroom(bank))["headroom"] for bank in regions] == ["75.00", "-10.00"]

    us.transport.holding = True
    silent_from = datetime.now(UTC)
    await us.books.fund(OMAR, "1000")
    borrower = await Borrower.join(eu)
    assert refusal(await borrower.borrow("75.01")) == (422, "exceeds_headroom")
    assert ok(await borrower.borrow("75"))["status"] == "paid_out"
    await headroom(eu)
    assert ok(await eu.readmodel.get("/health/ready")) == {"messaging": True}
    stale = ok(await eu.readmodel.get("/v1/book"))
    own, theirs = stale["regions"]
    assert (own["region"], theirs["region"], stale["as_of"]) == ("eu", "us", theirs["as_of"])
    assert datetime.fromisoformat(theirs["as_of"]) < silent_from
    assert datetime.fromisoformat(own["as_of"]) > silent_from
    assert 'region_lag_seconds{region="us"}' in (await eu.readmodel.get("/metrics")).text

    await us.transport.release()
    assert (await book(eu))["currencies"]["EUR"]["deposits"] == "1275.00"

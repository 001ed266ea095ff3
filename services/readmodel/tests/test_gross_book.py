"""The book, the headroom and the trends net no account against another."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from counterfoil.common.database import connected
from counterfoil.common.messages import ledger as events
from counterfoil.readmodel import audit
from support.basics import eventually, new_id, ok
from support.books import Books
from support.days import Days
from support.in_process import in_process
from support.migrations import migrate_again

TYPES = {"account_opened": events.ACCOUNT_OPENED, "journal_posted": events.JOURNAL_POSTED}
SUSPENSE, CARDS = "liability.suspense.EUR", "asset.float.acquirer.EUR"
GROSS = {
    "float": "400.00",
    "liabilities": "530.00",
    "assets": "530.00",
    "covered": False,
    "deposits": "500.00",
    "overdrafts": "60.00",
    "receivables": "70.00",
    "float_overdrawn": "30.00",
    "required_reserve": "75.00",
    "headroom": "365.00",
}


async def overdraw(books):
    await books.open("zoe", SUSPENSE, CARDS, floor=None)
    await books.fund("mina", "500")
    ok(await books.transfer("zoe", "float", "60"))
    ok(await books.transfer(SUSPENSE, "float", "40"))
    ok(await books.transfer(SUSPENSE, CARDS, "30"))


async def project(ledger, published, journals):
    """The book in euros, once it has this many journals."""
    for type, body in published:
        await ledger.send("ledger.events", TYPES[type], body)

    async def caught_up():
        book = ok(await ledger.readmodel.get("/v1/book"))
        return book["journals"] == journals and book["settled"] and book["currencies"]["EUR"]

    totals = await eventually(caught_up)
    async with (
        connected(ledger.database.dsn("readmodel"), "readmodel") as connection,
        connection.transaction(isolation="repeatable_read"),
    ):
        assert [fault async for fault in audit.faults(connection, 1)] == []
    return totals


async def test_overdrawn_accounts_lower_neither_what_is_owed_nor_the_reserve(books, ledger):
    await overdraw(books)
    await ledger.start("readmodel")
    totals = await project(ledger, await ledger.take_outbox("ledger"), 4)
    assert totals | GROSS == totals
    room = ok(await ledger.readmodel.get("/v1/headroom/EUR"))
    assert (room["deposits"], room["overdrafts"], room["headroom"]) == ("500.00", "60.00", "365.00")
    assert 'float_covered{currency="EUR"} 0.0' in (await ledger.readmodel.get("/metrics")).text


@pytest.mark.parametrize("seed", range(3))
async def test_trends_show_past_overdrafts_and_cases_in_suspense_in_any_order(books, ledger, seed):
    await books.open("zoe", SUSPENSE, floor=None)
    await books.fund("mina", "500")
    ok(await books.transfer("zoe", "mina", "60"))
    ok(await books.transfer("mina", "zoe", "100"))
    waiting = new_id()
    ok(await books.transfer("float", SUSPENSE, "100", operation_id=waiting))
    ok(await books.transfer(SUSPENSE, "float", "100", operation_id=new_id()))
    ok(await books.transfer(SUSPENSE, "omar", "100", operation_id=waiting))
    published = await ledger.take_outbox("ledger")
    for (_, journal), days in zip(published[-6:], range(6, 0, -1), strict=True):
        journal["recorded_at"] = (datetime.now(UTC) - timedelta(days=days)).isoformat()
    await ledger.start("readmodel")
    await project(ledger, random.Random(seed).sample(published * 2, 2 * len(published)), 6)
    trend = ok(await ledger.readmodel.get("/v1/trend?currency=EUR&span=month"))["intervals"]
    assert [
        (p["totals"]["liabilities"], p["totals"]["overdrafts"]) for p in trend if p["journals"]
    ] == [
        ("500.00", "0.00"),
        ("560.00", "60.00"),
        ("500.00", "0.00"),
        ("600.00", "0.00"),
        ("600.00", "0.00"),
        ("600.00", "0.00"),
    ]


@pytest.mark.parametrize(
    ("more", "owed", "covered"), [({}, "600.00", False), ({"clears": "PAY-1"}, "500.00", True)]
)
async def test_a_breaks_correction_is_a_case_unless_it_says_that_it_clears_one(
    books, ledger, more, owed, covered
):
    await books.open(SUSPENSE, floor=None)
    await books.fund("mina", "500")
    ok(await books.transfer(SUSPENSE, "float", "100", operation_id=new_id()))
    ok(await books.transfer("float", SUSPENSE, "100", metadata={"reference": "BRK-000004"} | more))
    await ledger.start("readmodel")
    totals = await project(ledger, await ledger.take_outbox("ledger"), 3)
    assert (totals["float"], totals["liabilities"], totals["covered"]) == ("500.00", owed, covered)


async def test_a_journal_that_clears_part_of_a_case_is_no_case_of_its_own(books, ledger):
    await books.open(SUSPENSE, floor=None)
    await books.fund("mina", "500")
    ok(await books.transfer(SUSPENSE, "float", "100", operation_id=new_id()))
    clears = {"operation_id": new_id(), "metadata": {"clears": "PAY-000001"}}
    ok(await books.transfer("mina", SUSPENSE, "30", **clears))
    await ledger.start("readmodel")
    totals = await project(ledger, await ledger.take_outbox("ledger"), 3)
    assert (totals["liabilities"], totals["receivables"]) == ("470.00", "70.00")


async def test_an_upgrade_makes_the_stored_book_gross(books, ledger):
    await overdraw(books)
    await ledger.start("readmodel")
    await project(ledger, await ledger.take_outbox("ledger"), 4)
    parked = new_id()
    ok(await books.transfer("float", SUSPENSE, "70", operation_id=parked))
    await project(ledger, await ledger.take_outbox("ledger"), 5)
    await migrate_again(
        ledger.database,
        "readmodel",
        "0004_gross_totals.sql",
        f"""
        DROP TABLE suspense_entry, partial_case;
        DELETE FROM total WHERE heading ~ 'overdrawn';
        DELETE FROM trend WHERE series ~ 'overdrawn';
        INSERT INTO payment VALUES ('{parked}', 1, 2, 'needs_attention');
        INSERT INTO tally VALUES (1, 'payments.needs_attention', 1);
        """,
    )
    # The payment that was parked before the upgrade takes its money out again.
    ok(await books.transfer("float", SUSPENSE, "100"))
    ok(await books.transfer(SUSPENSE, "float", "70", operation_id=parked))
    totals = await project(ledger, await ledger.take_outbox("ledger"), 7)
    figures = "liabilities", "receivables", "overdrafts", "float_overdrawn"
    assert [totals[name] for name in figures] == ["560.00", "0.00", "60.00", "30.00"]


async def test_money_dated_in_the_future_cannot_be_lent_and_covers_nothing_today(database):
    async def shows(**expected):
        async def matches():
            totals = ok(await bank.readmodel.get("/v1/book"))["currencies"].get("EUR", {})
            return totals | expected == totals

        await eventually(matches)
        room = ok(await bank.readmodel.get("/v1/headroom/EUR"))
        assert room["headroom"] == expected["headroom"]

    async with in_process(database, "ledger", "readmodel", "outbox-relay", sandbox=True) as bank:
        days, capital = Days(books := Books(bank.ledger)), "equity.capital.EUR"
        await books.open("float", "mina", "zoe", capital, floor=None)
        tomorrow = {"effective_date": str(await days.today() + timedelta(1))}
        ok(await books.transfer("float", "mina", "1000", **tomorrow))
        await shows(liabilities="1000.00", deposits="0.00", headroom="0.00", covered=True)

        ok(await books.transfer(capital, "mina", "500"))
        ok(await books.transfer("float", capital, "500", **tomorrow))
        await shows(equity="0.00", float_surplus="-500.00", covered=False, headroom="425.00")

        ok(await books.transfer("zoe", capital, "60"))
        ok(await books.transfer(capital, "zoe", "100", **tomorrow))
        await shows(liabilities="1540.00", deposits="500.00", overdrafts="60.00", headroom="365.00")

        await days.advance(1)
        await shows(float="1500.00", deposits="1540.00", overdrafts="0.00", headroom="1309.00")

import random
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from counterfoil.cli.stack.services import EVERY
from counterfoil.cli.verify.audit import verify
from counterfoil.common.database import open_pool
from counterfoil.common.messages import ledger as events
from counterfoil.readmodel.book import routes
from counterfoil.readmodel.book.rules import currency_totals
from counterfoil.readmodel.projections.model import Balance
from counterfoil.readmodel.rebuilds.store import remove_retired
from support.basics import eventually, new_id, ok, refusal
from support.books import Books, code
from support.days import Days
from support.in_process import in_process

TYPES = {"account_opened": events.ACCOUNT_OPENED, "journal_posted": events.JOURNAL_POSTED}


async def book(bank, **expected):
    """The book's figures, once they include these."""

    async def matches():
        shown = ok(await bank.readmodel.get("/v1/book"))
        del shown["as_of"], shown["lag_ms"]
        return shown if shown | expected == shown else None

    return await eventually(matches)


async def do_business(bank):
    await bank.books.open("revenue.fee.EUR", "asset.loan.1.EUR")
    await bank.books.journal("debit float 100", "credit mina 99", "credit revenue.fee.EUR 1")
    await bank.books.transfer("asset.loan.1.EUR", "omar", "26")
    ok(await bank.customers.post("/v1/customers", json={"id": new_id(), "name": "A"}))
    for amount in ("10", "1000"):
        body = {
            "id": new_id(),
            "source": code("mina"),
            "destination": code("omar"),
            "amount": amount,
        }
        ok(await bank.payments.post("/v1/payments", json=body))
    payments = {"pending": 0, "completed": 1, "failed": 1, "returned": 0, "needs_attention": 0}
    return await book(bank, customers=1, journals=3, payments=payments)


@given(st.lists(st.integers(0, 12)))
def test_a_balance_takes_each_version_once_and_knows_its_gaps(versions):
    balance, seen = Balance(decimals=2), set()
    for version in versions:
        assert balance.see(version, version * 10, 0) == (version not in seen)
        seen.add(version)
        assert (balance.version, balance.posted) == (max(seen), max(seen) * 10)
        missing = [v for first, last in balance.gaps for v in range(first, last + 1)]
        assert missing == sorted(set(range(max(seen))) - seen)


def test_a_cover_that_is_a_cent_short_does_not_read_as_whole():
    totals = currency_totals(
        {"float": 99_999_999, "liability": 1, "deposit": 99_999_999}, 2, "0.15"
    )
    assert (totals.float_cover, totals.float_surplus, totals.covered) == ("0.9999", "-0.01", False)
    assert currency_totals({}, 2, "0.15").float_cover is None


@given(st.integers(-(10**30), 10**30), st.integers(0, 10**30), st.integers(0, 999_999))
def test_headroom_is_the_most_that_leaves_the_whole_reserve(deposits, loans, millionths):
    totals = currency_totals({"deposit": deposits, "loan": loans}, 0, f"0.{millionths:06}")
    assert int(totals.headroom) == deposits * (10**6 - millionths) // 10**6 - loans


async def test_the_book_shows_totals_cover_and_counts(bank):
    shown = await do_business(bank)
    assert (shown["accounts"], shown["settled"]) == (5, True)
    assert shown["currencies"] == {
        "EUR": {
            "assets": "126.00",
            "liabilities": "125.00",
            "held": "0.00",
            "equity": "0.00",
            "revenue": "1.00",
            "expenses": "0.00",
            "float": "100.00",
            "float_surplus": "-25.00",
            "float_cover": "0.8000",
            "covered": False,
            "deposits": "125.00",
            "loans": "26.00",
            "reserve": "0.00",
            "fx_position": "0.00",
            "required_reserve": "18.75",
            "headroom": "80.25",
            "overdrafts": "0.00",
            "receivables": "0.00",
            "float_overdrawn": "0.00",
        }
    }
    intervals = ok(await bank.readmodel.get("/v1/activity"))["intervals"]
    assert (len(intervals), sum(interval["journals"] for interval in intervals)) == (60, 3)


@pytest.mark.parametrize("seed", range(3))
async def test_events_in_any_order_and_repeated_give_the_same_book(books, ledger, seed):
    await books.fund("mina", "100")
    for amount in range(1, 10):
        await books.transfer("mina", "omar", str(amount))
    published = await ledger.take_outbox("ledger")
    withheld = published.pop(7)
    shuffled = random.Random(seed).sample(published * 2, 2 * len(published))
    await ledger.start("readmodel")
    for type, body in shuffled:
        await ledger.send("ledger.events", TYPES[type], body)
    await book(ledger, journals=9, settled=False)
    assert ok(await ledger.readmodel.get(f"/v1/balances/{code('omar')}"))["settled"] is False

    await ledger.send("ledger.events", TYPES[withheld[0]], withheld[1], withheld[1])
    shown = await book(ledger, journals=10, accounts=3, settled=True)
    assert shown["currencies"]["EUR"]["liabilities"] == "100.00"
    omar = ok(await ledger.readmodel.get(f"/v1/balances/{code('omar')}"))
    assert (omar["posted"], omar["version"], omar["settled"]) == ("45.00", 9, True)


async def test_a_caller_can_wait_for_its_own_write(bank, monkeypatch):
    version = (await bank.books.fund("mina", "5"))["entries"][1]["version"]
    path = f"/v1/balances/{code('mina')}"
    assert ok(await bank.readmodel.get(path, params={"min_version": version}))["posted"] == "5.00"
    assert refusal(await bank.readmodel.get(f"/v1/balances/{code('nobody')}")) == (404, "not_found")

    async def ask_too_far():
        return refusal(await bank.readmodel.get(path, params={"min_version": 2}))

    async def is_known_not_to_exist():
        return await ask_too_far() == (404, "not_found")

    monkeypatch.setattr(routes, "_PATIENCE", 1.5)
    await eventually(is_known_not_to_exist)
    # The version may be in a record that is parked.
    await bank.send("ledger.events", events.JOURNAL_POSTED, {})
    assert await ask_too_far() == (503, "not_settled")


async def test_a_version_that_may_be_on_its_way_is_not_settled(books, ledger, monkeypatch):
    monkeypatch.setattr(routes, "_PATIENCE", 0.05)
    await ledger.start("readmodel")
    asked = await ledger.readmodel.get(f"/v1/balances/{code('mina')}", params={"min_version": 0})
    assert refusal(asked) == (503, "not_settled")


async def test_an_idle_system_moves_its_as_of_on_and_a_stalled_relay_does_not(database):
    async with in_process(database, "ledger", "payments", "customers", "readmodel") as bank:

        async def fresh():
            return ok(await bank.readmodel.get("/v1/book"))

        async def later_than(as_of):
            shown = await fresh()
            return shown["as_of"] not in (None, as_of) and shown["as_of"]

        assert (await fresh())["lag_ms"] is None
        async with in_process(database) as relay:
            relay.transport = bank.transport
            await relay.start("outbox-relay")
            first = await eventually(lambda: later_than(None))
            await eventually(lambda: later_than(first))
        stalled = await fresh()

        async def is_late():
            return (await fresh())["lag_ms"] > 1500

        await eventually(is_late)
        assert (await fresh())["as_of"] == stalled["as_of"]


async def test_a_rebuild_replaces_wrong_figures_while_writes_go_on(bank, database):
    before = await do_business(bank)
    await database.tamper(
        "readmodel", "UPDATE total SET amount = 7; DELETE FROM balance; DELETE FROM tally"
    )
    abandoned, id = new_id(), new_id()
    for each in (abandoned, id):
        assert (await bank.readmodel.post("/v1/rebuilds", json={"id": each})).status_code == 202
    for owner in ("ledger", "payments", "customers"):
        ok(await bank.books.transfer("mina", "omar", "1"))
        assert ok(await bank.readmodel.get(f"/v1/rebuilds/{id}"))["status"] == "building"
        ok(await bank.clients[owner].post(f"/v1/{owner}/replays", json={"id": id}))
    assert await book(bank, journals=6) == before | {"journals": 6}
    statuses = [
        ok(await bank.readmodel.get(f"/v1/rebuilds/{each}"))["status"] for each in (abandoned, id)
    ]
    assert statuses == ["abandoned", "done"]

    async with open_pool(database.dsn("readmodel"), "readmodel") as pool:
        await remove_retired(pool)
    assert len(await database.sql("readmodel", "SELECT DISTINCT generation FROM payment")) == 1
    assert await book(bank) == before | {"journals": 6}


async def test_a_future_credit_is_available_only_from_its_day_and_after_a_rebuild(database):
    async def shows(available):
        async def matches():
            shown = await bank.readmodel.get(f"/v1/balances/{code('mina')}")
            return shown.is_success and shown.json()["available"] == available

        await eventually(matches)
        assert (await verify(database.target(), 30)).first_faults == []

    async with in_process(database, *EVERY, sandbox=True) as bank:
        days = Days(books := Books(bank.ledger))
        await books.open("float", "mina")
        await books.fund("mina", "5")
        for ahead in (1, 9):
            day = str(await days.today() + timedelta(ahead))
            ok(await books.transfer("float", "mina", "10", effective_date=day))
        ok(await books.hold("mina", "1"))
        await shows("4.00")
        await days.advance(1)
        await shows("14.00")
        id = new_id()
        ok(await bank.readmodel.post("/v1/rebuilds", json={"id": id}))
        for owner in ("ledger", "payments", "customers"):
            ok(await bank.clients[owner].post(f"/v1/{owner}/replays", json={"id": id}))

        async def rebuilt():
            return ok(await bank.readmodel.get(f"/v1/rebuilds/{id}"))["status"] == "done"

        await eventually(rebuilt)
        await shows("14.00")
        await database.sql("readmodel", "DELETE FROM deferral")
        _, fault = (await verify(database.target(), 30)).first_faults
        assert "has 0 minor units dated in the future in the read model, not 1000" in fault

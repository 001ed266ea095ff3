"""A credit dated after the business day is posted at once, and available only from its date."""

from datetime import UTC, datetime, timedelta

import pytest

from counterfoil.common.database import connected
from counterfoil.common.messages import commands
from counterfoil.ledger import rebuilding
from counterfoil.ledger.writing import loading
from support.basics import new_id, ok
from support.books import Books, code, faults, outcome, transfer
from support.days import Days
from support.in_process import in_process

FAR = "2999-01-01"


@pytest.fixture
async def funded(books, database):
    """Mina has 50.00. Omar has sent her his 100.00, dated far in the future."""
    await books.fund("mina", "50")
    await books.fund("omar", "100")
    books.credit = ok(await books.transfer("omar", "mina", "100", effective_date=FAR))
    yield books
    ok(await books.http.post("/v1/seals"))
    assert await faults(database) == ""


async def available(books, *names):
    return [(await books.account(name))["available"] for name in names]


async def reverse(books, journal, day=None):
    body = {"id": new_id(), "effective_date": day}
    return ok(await books.http.post(f"/v1/journals/{journal['id']}/reversal", json=body))


async def test_a_future_credit_cannot_be_spent_by_any_path(funded):
    http, credit = funded.http, funded.credit
    assert [entry["available"] for entry in credit["entries"]] == ["0.00", "50.00"]
    assert ok(await http.get(f"/v1/journals/{credit['id']}")) == credit
    assert await funded.funds("mina") == ("150.00", "0.00", "50.00")
    then = {"known_at": datetime.now(UTC).isoformat()}
    (total,) = ok(await http.get("/v1/totals", params={"prefix": "liability."}))["totals"]
    assert (total["posted"], total["available"]) == ("150.00", "50.00")
    later = [transfer("float", "omar", "9", effective_date=FAR), transfer("omar", "mina", "1")]
    for response in (
        await funded.transfer("mina", "omar", "50.01"),
        await funded.transfer("mina", "omar", "50.01", effective_date=FAR),
        await funded.transfer("omar", "mina", "0.01"),
        await funded.hold("mina", "50.01"),
        await http.post("/v1/transfers?dry_run=true", json=transfer("mina", "omar", "50.01")),
        await http.post("/v1/batches", json={"id": new_id(), "journals": later}),
    ):
        assert outcome(response) == "insufficient_funds"
    results = ok(await http.post("/v1/transfers/batch", json={"transfers": later}))["results"]
    assert [result["status"] for result in results] == ["posted", "refused"]
    hold = ok(await funded.hold("mina", "50"))
    assert hold["available"] == "0.00"
    ok(await funded.capture(hold["id"], "omar", effective_date=FAR))
    assert await available(funded, "mina", "omar", "float") == ["0.00", "0.00", "150.00"]
    ok(await funded.control("floor", "mina", floor=None))
    assert (
        outcome(await funded.control("close", "mina", pay_to=code("omar"))) == "account_not_empty"
    )
    assert await funded.funds("mina", **then) == ("150.00", "0.00", "50.00")


async def test_reversing_a_future_journal_makes_nothing_spendable_early(funded):
    ok(await funded.transfer("mina", "float", "50"))
    undone = await reverse(funded, funded.credit)
    assert await available(funded, "mina", "omar") == ["0.00", "100.00"]
    again = await reverse(funded, undone)
    assert await funded.funds("mina") == ("100.00", "0.00", "0.00")
    await reverse(funded, again, "2999-06-01")
    assert [await funded.funds(name) for name in ("mina", "omar")] == [
        ("0.00", "0.00", "0.00"),
        ("100.00", "0.00", "0.00"),
    ]


async def test_a_future_journal_and_its_reversal_cancel_on_every_date(funded):
    assert (await reverse(funded, funded.credit))["effective_date"] == FAR
    for day in ("2998-12-31", FAR):
        balances = [(await funded.funds(name, on=day))[0] for name in ("mina", "omar")]
        assert balances == ["50.00", "100.00"]
    assert await available(funded, "mina", "omar") == ["50.00", "100.00"]


async def test_a_reversal_dated_before_its_original_takes_the_future_credit_back(funded):
    await reverse(funded, funded.credit, "2020-01-01")
    assert await available(funded, "mina", "omar") == ["50.00", "100.00"]


async def test_a_future_journal_can_be_reversed_in_the_batch_that_posts_it(funded, ledger):
    first, second = transfer("float", "omar", "7", effective_date=FAR), new_id()
    await ledger.send_each(
        "ledger.commands.cards",
        (commands.POST_TRANSFER, first),
        (commands.REVERSE_JOURNAL, {"id": second, "journal": first["id"]}),
        (commands.REVERSE_JOURNAL, {"id": new_id(), "journal": second}),
    )
    assert await funded.funds("omar") == ("7.00", "0.00", "0.00")


async def test_postgresql_refuses_what_a_writer_that_forgot_would_spend(
    funded, monkeypatch, caplog
):
    async def refused(why):
        caplog.clear()
        for attempt in (funded.transfer("mina", "omar", "150"), funded.hold("mina", "150")):
            assert outcome(await attempt) == "internal_error"
        assert caplog.text.count(why) == 2

    monkeypatch.setattr(loading, "_read_deferred", lambda _: {})
    await refused("future credits wrong")
    monkeypatch.undo()
    monkeypatch.setattr("counterfoil.ledger.writing.batch.check_lines", lambda *_: None)
    monkeypatch.setattr("counterfoil.ledger.holds.rules.check_lines", lambda *_: None)
    await refused("under its floor")


async def test_verify_finds_a_lost_future_credit_and_a_rebuild_restores_it(funded, database):
    async with connected(database.dsn("ledger"), "ledger") as sql, sql.transaction():
        await sql.execute("ALTER TABLE future_credit DISABLE TRIGGER by_trigger_only")
        await sql.execute("DELETE FROM future_credit")
    assert "mina.EUR has its future credits wrong" in await faults(database)
    async with connected(database.dsn("ledger"), "ledger") as sql, sql.transaction():
        await rebuilding.rebuild_positions(sql)
    assert await available(funded, "mina") == ["50.00"]


async def test_a_future_credit_becomes_available_on_its_business_day(database):
    async with in_process(database, "ledger", sandbox=True) as services:
        days = Days(books := Books(services.ledger))
        await books.open("float", "mina")
        day = await days.today() + timedelta(2)
        credit = ok(await books.transfer("float", "mina", "100", effective_date=str(day)))
        await days.advance(1)
        assert outcome(await books.transfer("mina", "float", "1")) == "insufficient_funds"
        await services.take_outbox("ledger")
        await days.advance(1)
        notices = [
            b for t, b in await services.take_outbox("ledger") if t == "availability_changed"
        ]
        assert [(n["available"], n["version"], n["day"]) for n in notices] == [
            ("100.00", 1, str(day))
        ] * 2
        assert ok(await books.http.get(f"/v1/journals/{credit['id']}")) == credit
        ok(await books.transfer("mina", "float", "100"))
        assert outcome(await books.reverse(credit["id"])) == "insufficient_funds"
    assert await faults(database) == ""

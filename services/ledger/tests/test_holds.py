import asyncio
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from counterfoil.cli.verify.audit import verify
from counterfoil.common.messages import commands
from counterfoil.ledger import app
from counterfoil.ledger.writing import loading
from support.basics import eventually, every_item, new_id, ok, refusal
from support.books import Books, code, journal, outcome
from support.in_process import in_process


def soon():
    return (datetime.now(UTC) + timedelta(seconds=3)).isoformat()


async def status(books, hold):
    return ok(await books.http.get(f"/v1/holds/{hold}"))["status"]


@pytest.fixture
async def hold(books):
    """30 of Mina's 100."""
    await books.fund("mina", "100")
    return ok(await books.hold("mina", "30"))["id"]


async def test_holds_count_against_the_floor(books):
    await books.fund("mina", "5000")
    placed = await asyncio.gather(*(books.hold("mina", "1000") for _ in range(6)))
    assert list(map(outcome, placed)) == ["posted"] * 5 + ["insufficient_funds"]
    assert await books.funds("mina") == ("5000.00", "5000.00", "0.00")
    assert outcome(await books.transfer("mina", "omar", "0.01")) == "insufficient_funds"
    listed = await every_item(books.http, f"/v1/accounts/{code('mina')}/holds", limit=2)
    assert [each["id"] for each in listed] == [response.json()["id"] for response in placed[:5]]
    assert (await books.account("omar"))["version"] == 0


async def test_two_captures_at_once_spend_a_hold_once(books, database, hold):
    async with in_process(database, "ledger") as second:
        race = (door.capture(hold, "omar") for door in (books, Books(second.ledger)))
        assert Counter(map(outcome, await asyncio.gather(*race))) == {"posted": 1, "hold_ended": 1}
    assert await books.funds("mina") == ("70.00", "0.00", "70.00")
    assert await books.balances("omar") == ["30.00"]


async def test_a_dead_hold_cannot_be_captured(books, hold):
    refused, released = new_id(), ok(await books.release(hold))
    assert (released["hold"], released["status"], released["available"]) == (
        hold,
        "released",
        "100.00",
    )
    assert outcome(await books.hold("mina", "101", id=refused)) == "insufficient_funds"
    expiring = ok(await books.hold("mina", "5", expires_at=soon()))["id"]

    async def has_expired():
        return await status(books, expiring) == "expired"

    await eventually(has_expired)
    dead = {
        refused: "unknown_hold",
        released["id"]: "unknown_hold",
        hold: "hold_ended",
        expiring: "hold_expired",
    }
    for id, expected in dead.items():
        assert (
            outcome(await books.capture(id, "omar")) == outcome(await books.release(id)) == expected
        )
    assert await books.funds("mina") == ("100.00", "0.00", "100.00")


async def test_a_part_capture_releases_the_rest_and_replays(books, hold):
    id = new_id()
    first, again = [
        await books.capture(hold, "omar", id=id, amount=amount) for amount in ("12", "12.00")
    ]
    assert (first.status_code, again.status_code, again.json()) == (201, 200, first.json())
    spent = first.json()["entries"][0]
    assert (spent["balance"], spent["held"], spent["available"]) == ("88.00", "0.00", "88.00")
    shown = ok(await books.http.get(f"/v1/holds/{hold}"))
    assert (shown["status"], shown["ended_by"], first.json()["captures"]) == ("captured", id, hold)


@pytest.mark.parametrize("own_line", [[], ["debit mina 21"]])
async def test_a_capture_can_go_to_several_entries(books, hold, own_line):
    await books.open("revenue.fee.EUR")
    entries = journal(*own_line, "credit omar 20", "credit revenue.fee.EUR 1")["entries"]
    ok(await books.capture(hold, entries=entries))
    assert await books.balances("mina", "omar", "revenue.fee.EUR") == ["79.00", "20.00", "1.00"]


async def test_a_wrong_capture_leaves_the_hold_held(books, hold):
    await books.open("omar.USD")
    for request, expected in [
        ({"credit": "omar", "amount": "30.01"}, "exceeds_hold"),
        ({"credit": "omar", "amount": "0.001"}, "invalid_amount"),
        ({"credit": "omar.USD"}, "unbalanced"),
        ({"credit": "nobody"}, "unknown_account"),
        ({"credit": "mina"}, "same_account"),
        ({"debit": code("float")}, "invalid_capture"),
        ({"entries": journal("credit omar 5")["entries"], "amount": "6"}, "invalid_capture"),
        ({}, "invalid_request"),
    ]:
        assert outcome(await books.capture(hold, **request)) == expected, request
    assert await books.funds("mina") == ("100.00", "30.00", "70.00")


async def test_a_hold_on_an_asset_is_captured_by_crediting_it(books, hold):
    on_float = ok(await books.hold("float", "60"))["id"]
    assert outcome(await books.hold("float", "60")) == "insufficient_funds"
    ok(await books.capture(on_float, debit=code("mina")))
    assert await books.funds("float") == ("40.00", "0.00", "40.00")


async def test_what_was_reserved_can_be_captured_after_the_floor_is_raised(books, hold):
    ok(await books.control("floor", "mina", floor="90"))
    ok(await books.capture(hold, "omar"))


async def test_expiry_frees_funds_on_time_with_no_sweeper(database, monkeypatch):
    monkeypatch.setattr(app, "EXPIRY_SECONDS", 3600)
    async with in_process(database, "ledger") as ledger:
        books = Books(ledger.ledger)
        await books.open("float", "mina", "omar")
        await books.fund("mina", "10")
        held = ok(await books.hold("mina", "10", expires_at=soon()))

        async def is_free():
            return await books.funds("mina") == ("10.00", "0.00", "10.00")

        await eventually(is_free)
        assert (await books.funds("mina", on="2999-01-01"))[1] == "0.00"
        assert await every_item(books.http, f"/v1/accounts/{code('mina')}/holds") == []
        assert (
            ok(await books.http.get("/v1/totals?prefix=liability."))["totals"][0]["held"] == "0.00"
        )
        await ledger.take_outbox("ledger")
        ok(await books.transfer("mina", "omar", "10"))
        assert (await books.funds("mina", known_at=held["recorded_at"]))[1] == "10.00"
        assert await books.funds("mina", known_at=held["expires_at"]) == ("10.00", "0.00", "10.00")
        assert [type for type, _ in await ledger.take_outbox("ledger")] == [
            "hold_expired",
            "journal_posted",
        ]
        assert (
            outcome(await books.hold("omar", "1", expires_at="2020-01-01T00:00:00Z"))
            == "hold_expired"
        )


async def test_holds_and_their_expiry_reach_the_read_model_and_survive_a_rebuild(bank):
    await bank.books.fund("mina", "10")
    ok(await bank.books.hold("mina", "4", metadata={"order": "1"}))
    ok(await bank.books.hold("mina", "1", expires_at=soon()))
    ok(await bank.books.control("freeze", "mina"))
    path = f"/v1/balances/{code('mina')}?min_version=5"
    shown = ok(await bank.readmodel.get(path))
    assert (shown["posted"], shown["held"], shown["available"]) == ("10.00", "4.00", "6.00")
    await bank.database.tamper("readmodel", "DELETE FROM balance")
    rebuild = {"id": new_id()}
    ok(await bank.readmodel.post("/v1/rebuilds", json=rebuild))
    for owner in ("ledger", "payments", "customers"):
        ok(await bank.clients[owner].post(f"/v1/{owner}/replays", json=rebuild))
    assert (await verify(bank.database.target(), 30)).first_faults == []
    assert ok(await bank.readmodel.get("/v1/book"))["currencies"]["EUR"]["held"] == "4.00"


async def test_a_service_alone_ends_its_hold_and_repeats_are_answered_alike(books, ledger):
    await books.fund("mina", "10")
    topic, first, second = "ledger.commands.cards", new_id(), new_id()
    place = {"account": code("mina"), "amount": "4", "expires_at": "2999-01-01T09:00:00+02:00"}
    for type, command in [
        (commands.PLACE_HOLD, {"id": first, "metadata": {"a": "b"}, **place}),
        (commands.PLACE_HOLD, {"id": second, **place}),
        (commands.CAPTURE_HOLD, {"id": new_id(), "hold": first, "credit": code("omar")}),
        (commands.RELEASE_HOLD, {"id": new_id(), "hold": second}),
    ]:
        if type is commands.CAPTURE_HOLD:
            assert refusal(await books.capture(first, "omar")) == (422, "not_owner")
            assert refusal(await books.release(first)) == (422, "not_owner")
        await ledger.take_outbox("ledger")
        await ledger.send(topic, type, command)
        await ledger.send(topic, type, command)
        answer, again = await ledger.take_outbox("ledger")
        assert answer == again and answer[0] != "command_refused"
    assert await books.funds("mina") == ("6.00", "0.00", "6.00")


async def test_a_backlog_of_due_holds_is_expired_a_little_at_a_time(database, monkeypatch):
    monkeypatch.setattr(app, "EXPIRY_SECONDS", 3600)
    monkeypatch.setattr(loading, "EXPIRIES_A_TRANSACTION", 3)
    async with in_process(database, "ledger") as ledger:
        books = Books(ledger.ledger)
        await books.open("float", "mina", "omar")
        await books.fund("mina", "10")
        due = soon()
        for placed in await asyncio.gather(
            *(books.hold("mina", "1", expires_at=due) for _ in range(10))
        ):
            ok(placed)

        async def is_free():
            return (await books.funds("mina"))[1] == "0.00"

        await eventually(is_free)
        ok(await books.transfer("mina", "omar", "10"))
    sizes = await database.sql(
        "ledger", "SELECT count(*) FROM account_change WHERE cause = 'expired' GROUP BY recorded_at"
    )
    assert sorted(size for (size,) in sizes) == [2, 4, 4]

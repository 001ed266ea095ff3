"""A floor never stops money that has already moved outside."""

import asyncpg
import pytest

from counterfoil.common.database import connected
from counterfoil.common.messages import commands
from support.basics import new_id, ok, refusal
from support.books import code, faults, journal, transfer

PAYMENTS = "ledger.commands.payments"
FLOAT = [code("float")]


async def answer(ledger, type, command, topic=PAYMENTS):
    await ledger.take_outbox("ledger")
    await ledger.send(topic, type, command)
    ((_, body),) = await ledger.take_outbox("ledger")
    return body


@pytest.fixture
async def swept(books):
    """Mina has 10.00, and the float that held it has been emptied."""
    await books.open("expense.fees.EUR")
    await books.fund("mina", "10")
    ok(await books.transfer("expense.fees.EUR", "float", "10"))
    return books


async def test_only_the_named_floors_give_way_and_the_journal_is_marked(swept, ledger):
    too_much = transfer("mina", "float", "11", force=FLOAT)
    assert (
        "mina.EUR is 1.00 short"
        in (await answer(ledger, commands.POST_TRANSFER, too_much))["detail"]
    )
    posted = await answer(
        ledger, commands.POST_TRANSFER, transfer("mina", "float", "4", force=FLOAT)
    )
    assert posted["forced"] is True
    assert ok(await swept.http.get(f"/v1/journals/{posted['id']}")) == posted
    again = journal("debit mina 1", "credit float 1", force=FLOAT)
    assert (await answer(ledger, commands.POST_JOURNAL, again))["forced"] is True
    assert await swept.balances("mina", "float") == ["5.00", "-5.00"]
    ok(await swept.http.post("/v1/seals"))
    assert await faults(ledger.database) == ""


async def test_a_journal_that_breaches_no_floor_is_not_marked(swept, ledger):
    await ledger.send(PAYMENTS, commands.POST_TRANSFER, transfer("mina", "float", "4", force=FLOAT))
    raises = transfer("float", "mina", "1", force=[*FLOAT, code("mina"), code("nobody")])
    assert (await answer(ledger, commands.POST_TRANSFER, raises))["forced"] is False


async def test_a_capture_can_be_forced_but_not_past_a_freeze(swept, ledger):
    hold = ok(await swept.hold("mina", "3"))["id"]
    capture = {"hold": hold, "credit": code("float"), "force": FLOAT}
    ok(await swept.control("freeze", "float"))
    refused = await answer(ledger, commands.CAPTURE_HOLD, {"id": new_id(), **capture})
    assert refused["code"] == "account_frozen"
    ok(await swept.control("unfreeze", "float"))
    assert (await answer(ledger, commands.CAPTURE_HOLD, {"id": new_id(), **capture}))["forced"]


async def test_nobody_but_payments_may_force(swept, ledger):
    asked = transfer("mina", "float", "4", force=FLOAT)
    for producer in ("customers", "cards"):
        refused = await answer(ledger, commands.POST_TRANSFER, asked, f"ledger.commands.{producer}")
        assert (refused["code"], refused["final"]) == ("forbidden", False)
    assert refusal(await swept.http.post("/v1/transfers", json=asked))[1] == "invalid_request"
    assert await swept.balances("float") == ["0.00"]


async def test_adding_force_to_a_repeat_gets_the_first_answer(swept, ledger):
    asked = transfer("mina", "float", "4")
    first = await answer(ledger, commands.POST_TRANSFER, asked)
    assert first["code"] == "insufficient_funds"
    assert await answer(ledger, commands.POST_TRANSFER, {**asked, "force": FLOAT}) == first


async def test_the_mark_is_payments_alone_and_is_sealed_and_verified(swept, ledger):
    await ledger.send(PAYMENTS, commands.POST_TRANSFER, transfer("mina", "float", "4", force=FLOAT))
    ok(await swept.http.post("/v1/seals"))
    async with connected(ledger.database.dsn("ledger"), "ledger") as sql:
        await sql.execute("ALTER TABLE journal DISABLE TRIGGER append_only")
        with pytest.raises(asyncpg.CheckViolationError, match="only_payments_forces"):
            await sql.execute("UPDATE journal SET forced = true")
        await sql.execute("UPDATE journal SET forced = false")
    found = await faults(ledger.database)
    assert "was taken under its floor" in found and "was altered after sealing" in found

"""`verify` names stranded money and abandoned payments, and a person can clear each."""

import asyncio
from datetime import UTC, datetime

import pytest

from counterfoil.cli.verify import stranded
from counterfoil.common.assets import open_assets
from counterfoil.common.database import connected, open_pool
from counterfoil.payments.payments import abandoned
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.rails.model import Credit, Note, Parties, Return
from counterfoil.payments.rails.news import News
from support.basics import eventually, new_id, ok
from support.books import journal
from support.outside import key_of, outside_world
from support.paying import Paying

SUSPENSE, TRANSIT = "liability.suspense.EUR", "liability.in_transit.EUR"
LOSSES, NOTE = "expense.losses.EUR", Note("heard")


@pytest.fixture
async def world(database):
    async with (
        outside_world(database) as world,
        open_pool(database.dsn("payments"), "payments") as pool,
    ):
        saga = Saga(pool, database.settings("payments"))
        world.news = News("acquirer", await open_assets(pool), saga)
        world.paying = Paying(world)
        await world.books.open(LOSSES)
        yield world


async def findings(world):
    since = datetime.now(UTC)
    async with (
        connected(world.database.dsn("payments"), "payments") as payments,
        connected(world.database.dsn("ledger"), "ledger") as ledger,
        payments.transaction(isolation="repeatable_read"),
        ledger.transaction(isolation="repeatable_read"),
    ):
        found = [fault async for fault in abandoned.faults(payments)]
        return found + [fault async for fault in stranded.faults(payments, ledger, since)]


async def parked(world, kind):
    return await world.ends((await world.paying.find(kind=kind))[0], "needs_attention")


async def arrives_for_nobody(world, amount):
    await world.news.credit([Credit(new_id(), None, amount, "EUR", Parties(), NOTE)], "")
    return await parked(world, "incoming")


async def charged_back(world, amount, charge=None):
    back = Return(new_id(), charge and key_of(charge), amount, "EUR", None, NOTE, "out")
    await world.news.take_back([back], "")
    return await parked(world, "return")


async def test_money_left_in_suspense_is_named_until_a_journal_is_proposed_for_it(world):
    incoming = await arrives_for_nobody(world, "25.00")
    assert await findings(world) == []
    ok(await world.paying.resolve(incoming, "leave"))
    assert await findings(world) == [
        f"{SUSPENSE} holds 25.00 with no open payment or proposal behind it "
        f"(see {incoming['reference']}); clear it with a manual journal"
    ]
    lines = f"debit {SUSPENSE} 25", "credit mina 25"
    proposal = ok(await world.books.http.post("/v1/proposals", json=journal(*lines, reason="Hers")))
    assert await findings(world) == []
    ok(await world.books.http.post(f"/v1/proposals/{proposal['id']}/withdraw", json={}))
    assert len(await findings(world)) == 1
    ok(await world.books.journal(*lines))
    assert await findings(world) == []


async def test_one_customers_money_does_not_hide_anothers_chargeback(world):
    for payment in (await arrives_for_nobody(world, "100"), await charged_back(world, "100")):
        ok(await world.paying.resolve(payment, "leave"))
    assert await world.books.balances(SUSPENSE) == ["0.00"]
    (found,) = await findings(world)
    assert "holds 100.00 and is owed 100.00" in found
    (cover,) = ok(await world.books.http.get("/v1/reports/float-cover"))["items"]
    assert cover["receivables"] == "100.00"
    ok(await world.books.transfer(LOSSES, SUSPENSE, "100"))
    ok(await world.books.transfer(SUSPENSE, "mina", "100"))
    assert await findings(world) == []


async def test_an_unidentified_receipt_does_not_pay_off_a_chargeback(world):
    await world.books.open("float")
    ok(await world.paying.resolve(await charged_back(world, "100"), "leave"))
    ok(await world.books.transfer("float", SUSPENSE, "100", metadata={"reference": "BRK-000004"}))
    (found,) = await findings(world)
    assert "holds 100.00 and is owed 100.00" in found
    (cover,) = ok(await world.books.http.get("/v1/reports/float-cover"))["items"]
    assert cover["receivables"] == "100.00"
    ok(await world.books.transfer(SUSPENSE, "mina", "100", metadata={"reference": "brk-4"}))
    ok(await world.books.transfer(LOSSES, SUSPENSE, "100"))
    assert await findings(world) == []


async def test_money_that_its_own_chargeback_and_refund_took_back_is_not_stranded(world):
    ok(await world.books.control("freeze", "mina"))
    charge = await world.ends(await world.unchecked_charge("10"), "needs_attention")
    ok(await world.paying.resolve(await charged_back(world, "4.00", charge), "leave"))
    assert await findings(world) == []
    ok(await world.paying.resolve(charge, "send_back"))
    assert await findings(world) == []
    await world.ends((await world.paying.find(kind="refund"))[0])
    assert await findings(world) == []
    (cover,) = ok(await world.books.http.get("/v1/reports/float-cover"))["items"]
    assert cover["receivables"] == "0.00"


@pytest.mark.parametrize("account", [SUSPENSE, TRANSIT])
async def test_a_journal_that_no_payment_made_is_named_until_it_is_undone(world, account):
    await world.ends(await world.pay_out("acquirer", "10"))
    stray = ok(await world.books.transfer("mina", account, "7"))
    (found,) = await findings(world)
    assert found.startswith(f"{account} holds 7.00") and stray["id"] in found
    ok(await world.books.reverse(stray["id"]))
    assert await findings(world) == []


async def test_payouts_under_way_raise_no_alarm(world):
    async def pay():
        for _ in range(10):
            await world.ends(await world.pay_out("acquirer", "1"))

    paying = asyncio.gather(pay(), pay())
    while not paying.done():
        assert await findings(world) == []
    await paying


@pytest.mark.parametrize("damage", ["DELETE FROM dispatch", "UPDATE dispatch SET due_at = NULL"])
async def test_a_payout_that_nothing_will_send_is_named_and_a_replay_pays_it_once(world, damage):
    sql = world.database.sql
    await sql("payments", "ALTER TABLE dispatch ALTER due_at SET DEFAULT 'infinity'")
    payout = await world.pay_out("acquirer", "10")
    await eventually(lambda: sql("payments", "SELECT FROM dispatch"))
    assert (await findings(world), await world.paying.replay(ids=[payout["id"]])) == ([], 0)
    await sql("payments", damage)
    assert await findings(world) == [
        f"payment {payout['reference']} is pending, and nothing is due to work on it; replay it"
    ]
    assert await world.paying.replay(ids=[payout["id"]]) == 1
    await world.ends(payout)
    assert (await findings(world), await world.books.balances("mina")) == ([], ["990.00"])


async def test_overdue_work_is_named_unless_a_backlog_or_a_restore_explains_it(world):
    sql = world.database.sql
    await world.ends(await world.pay_out("acquirer", "1"))
    await sql("payments", "ALTER TABLE dispatch ALTER due_at SET DEFAULT 'infinity'")
    await world.pay_out("acquirer", "10")
    await eventually(lambda: sql("payments", "SELECT FROM dispatch WHERE verdict IS NULL"))
    await world._stop_payments()
    long_ago = "now() - interval '1 hour'"
    await sql("payments", f"UPDATE dispatch SET due_at = {long_ago} WHERE verdict IS NULL")
    assert await findings(world) == []
    await sql("payments", f"UPDATE dispatch SET last_sent_at = {long_ago} WHERE sends > 0")
    assert "see that a process runs that rail" in (await findings(world))[0]
    await sql("payments", f"UPDATE payment SET due_at = {long_ago} WHERE status = 'pending'")
    assert "nothing has taken it up" in (await findings(world))[0]
    await sql("payments", "INSERT INTO restore VALUES (gen_random_uuid(), 'epoch')")
    assert await findings(world) == []

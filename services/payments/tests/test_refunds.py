"""Refunds, schedules and cancelling, within the bank."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from counterfoil.common.database import connected
from counterfoil.common.messages import commands
from counterfoil.payments.payments import store
from support.basics import eventually, new_id, ok, refusal
from support.books import Books
from support.in_process import in_process
from support.paying import Paying, soon

FEE = "revenue.fee.corridor.EUR"


@pytest.fixture
async def paying(bank):
    await bank.books.fund("mina", "100")
    return Paying(bank)


async def test_three_full_refunds_at_once_give_one_back(bank, paying):
    await bank.books.fund("omar", "500")
    paid = await paying.pay("mina", "omar", "40")
    answers = await asyncio.gather(*(paying.refund(paid) for _ in range(3)))
    assert sorted(answer.status_code for answer in answers) == [201, 422, 422]
    assert {a.json()["code"] for a in answers} == {None, "exceeds_refundable"}
    assert await bank.books.balances("mina") == ["100.00"]
    (refund,) = await paying.find(parent=paid["id"])
    assert refusal(await paying.refund(refund)) == (422, "not_refundable")


async def test_part_refunds_are_capped_and_a_repeat_counts_once(bank, paying):
    paid, id = await paying.pay("mina", "omar", "40"), new_id()
    first = ok(await paying.refund(paid, "15", id=id))
    assert ok(await paying.refund(paid, "15.00", id=id)) == first
    assert refusal(await paying.refund(paid, "16", id=id)) == (409, "id_conflict")
    assert refusal(await paying.refund(paid, "25.01")) == (422, "exceeds_refundable")
    assert ok(await paying.refund(paid))["amount"] == "25.00"
    assert (await paying.get(paid))["refunded"] == "40.00"
    assert await bank.books.balances("mina", "omar") == ["100.00", "0.00"]


async def test_a_refund_that_fails_frees_its_amount(bank, paying):
    paid = await paying.pay("mina", "omar", "40")
    spent = await paying.pay("omar", "mina", "30")
    assert ok(await paying.refund(paid))["code"] == "insufficient_funds"
    assert (await paying.get(paid))["refunded"] == "0.00"
    ok(await paying.refund(spent))
    assert ok(await paying.refund(paid))["status"] == "completed"
    failed = await paying.pay("omar", "mina", "1")
    assert refusal(await paying.refund(failed)) == (422, "not_refundable")
    await paying.audit()


async def test_refunds_go_at_the_original_rate_and_fees_are_kept(bank, paying):
    await bank.books.open("omar.JPY")
    await paying.corridor("EUR", "JPY", {"account": FEE, "fixed": "1"})
    ok(await paying.rate("EUR", "JPY", "300"))
    paid = ok(await paying.execute(ok(await paying.quote("mina", "11", destination="omar.JPY"))))
    ok(await paying.rate("EUR", "JPY", "1", confirm=True))
    assert refusal(await paying.refund(paid, "2")) == (422, "amount_too_small")
    refunds = [ok(await paying.refund(paid, "1000")) for _ in range(3)]
    assert [refund["price"]["delivered"] for refund in refunds] == ["3.33", "3.33", "3.34"]
    positions = "equity.fx_position.EUR", "equity.fx_position.JPY"
    assert await bank.books.balances("mina", FEE, *positions) == ["99.00", "1.00", "0.00", "0"]
    await paying.audit()


async def test_scheduled_payments_wait_and_then_go_in_order(bank, paying):
    at = soon(seconds=1.5)
    ends = [("mina", "omar", "100"), ("omar", "mina", "60"), ("mina", "omar", "50")]
    scheduled = [await paying.pay(*each, execute_at=at, wait=False) for each in ends]
    distant = await paying.pay("mina", "omar", "1", execute_at=soon(days=9), wait=False)
    assert [payment["steps"] for payment in scheduled] == [[]] * 3
    for payment in scheduled:
        ended = await paying.until(payment, "completed")
        assert ended["ended_at"] >= ended["execute_at"]
    assert await bank.books.balances("mina") == ["10.00"]
    await paying.audit()
    cancelled = ok(await paying.cancel(distant))
    assert (cancelled["status"], cancelled["code"]) == ("failed", "cancelled")
    assert ok(await paying.cancel(distant)) == cancelled
    assert refusal(await paying.cancel(scheduled[0])) == (422, "too_late")


@pytest.mark.parametrize(
    ("first", "status", "left"), [("void", "failed", "10.00"), ("transfer", "completed", "6.00")]
)
async def test_the_ledger_decides_between_a_step_and_its_cancelling(database, first, status, left):
    async with in_process(database, "ledger", "payments") as bank:
        books, paying = Books(bank.ledger), Paying(bank)
        await books.open("float", "mina", "omar")
        await books.fund("mina", "10")
        payment = await paying.pay("mina", "omar", "4", wait=False)
        assert (await paying.cancel(payment, wait=False)).status_code == 202
        topic = "ledger.commands.payments"
        (_, transfer), (_, void) = await bank.take_outbox("payments", topic)
        race = [(commands.POST_TRANSFER, transfer), (commands.VOID_ID, void)]
        for type, command in race if first == "transfer" else reversed(race):
            await bank.send(topic, type, command)
        await bank.start("outbox-relay")
        await paying.until(payment, status)
        assert await books.balances("mina") == [left]


async def test_a_schedule_may_have_an_offset_that_the_database_cannot_read(paying):
    at = "2999-01-02T00:00:00+23:00"
    scheduled = await paying.pay("mina", "omar", "1", execute_at=at, wait=False)
    assert scheduled["execute_at"] == "2999-01-01T01:00:00Z"


async def test_one_replica_at_a_time_begins_what_is_due_so_that_its_order_holds(bank, paying):
    for _ in range(2):
        await paying.pay("mina", "omar", "1", execute_at=soon(days=1), wait=False)
    dsn, later = bank.database.dsn("payments"), datetime.now(UTC) + timedelta(days=2)
    async with connected(dsn, "payments") as one, connected(dsn, "payments") as other:
        async with one.transaction():
            await eventually(lambda: store.lock_due(one, later, 1))
            assert await store.lock_due(other, later, 1) == []
        await eventually(lambda: store.lock_due(other, later, 1))

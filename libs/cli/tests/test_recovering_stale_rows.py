"""Between a restore and `recover`, nothing is decided from a row that is out of date."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from counterfoil.cli.backups.witnesses import Witnesses
from counterfoil.common.database import open_pool
from counterfoil.payments.payments.saga import Saga
from support.bank_rail import MINA, WURTH, returned, status, statuses, transfer, transfers
from support.basics import eventually, ok
from support.books import code, outcome
from support.paying import soon
from support.restoring import Outlasting

pytestmark = pytest.mark.long

OMAR, FEE = "00000002", "revenue.transfers.EUR"


@pytest.fixture
def world(database, tmp_path, monkeypatch):
    return Outlasting(database, tmp_path / "backup", monkeypatch)


async def sweep(world):
    async with open_pool(world.database.dsn("payments"), "payments") as pool:
        await Saga(pool, world.database.settings("payments")).sweep(pool)


def tomorrow():
    return (datetime.now(UTC).date() + timedelta(1)).isoformat()


def future(amount, id):
    """A transfer that settles tomorrow and has no UETR."""
    return transfers(transfer(amount, f"<TxId>{id}</TxId>", day=tomorrow()))


async def test_a_payment_that_falls_due_before_recovery_meets_the_recovered_corridor(world):
    async with world.running() as line:
        await line.fund("100.00")
        await line.books.open(OMAR)
        order = {"source": MINA, "amount": "10", "execute_at": soon(days=1), "wait": False}
        internal = ok(await line.post("payments", **order, destination=OMAR))
        payout = ok(await line.post("payments", **order, payee=WURTH))
        await world.back_up()
        await line.corridor("EUR", "EUR", {"account": FEE, "fixed": "2"})
        await line.corridor("EUR", "EUR", rail="bank", enabled=False)
        await world.audit()
    await world.restore()

    async with world.running() as line:
        await line.bring_forward(internal, payout)
        await sweep(world)
        await world.recover_fully()
        await line.until(internal, "completed")
        assert (await line.until(payout, "failed"))["code"] == "corridor_closed"
        assert await line.books.balances(MINA, OMAR, FEE) == ["88.00", "10.00", "2.00"]


async def test_a_rejection_finds_its_transfer_by_any_id_and_in_either_order(world):
    async with world.running() as line:
        await line.fund("100.00")
        await world.back_up()
        await line.hear(future("1.00", "rejected-later"), future("2.00", "kept"))
        await line.hear(statuses(status("rejected-first", "RJCT")))
        # Its rejection is used up, and must not meet the next transfer with the same id.
        await line.hear(statuses(status("reused", "RJCT")), future("4.00", "reused"))
        await eventually(lambda: line.find(status="failed"))
        await world.audit()
    await world.restore()

    async with world.running() as line:
        heard = asyncio.create_task(line.hear(future("8.00", "rejected-first")))
        await world.recover_fully()
        await heard
        await line.hear(statuses(status("rejected-later", "RJCT")))
        await line.hear(future("16.00", "reused").replace("DEUTDEFF", "BNPAFRPP"))
        await world.next_day(line)

        async def all_ended():
            return not await line.find(status="pending")

        await eventually(all_ended)
        assert sorted(p["amount"] for p in await line.find(status="failed")) == [
            *("1.00", "4.00", "8.00")
        ]
        assert await line.books.balances(MINA) == ["118.00"]
        assert await line.triage() == []
    async with world.running() as line:
        assert ok(await line.http.get("/v1/payments/status"))["queues"]["restore_since"] is None


async def test_money_that_was_postponed_in_the_lost_time_is_not_booked_on_its_first_date(world):
    later = (datetime.now(UTC).date() + timedelta(9)).isoformat()
    moved = f"<FctvIntrBkSttlmDt><Dt>{later}</Dt></FctvIntrBkSttlmDt>"
    async with world.running() as line:
        await line.fund("100.00")
        await line.hear(future("5.00", "in-1"))
        payment = await line.only("incoming", "pending")
        await world.back_up()
        await line.hear(statuses(status("in-1", "ACSC", moved)))
        assert (await line.get(payment))["metadata"]["settlement_date"] == later
        await world.next_day(line)
        await world.audit()
    await world.restore()

    async with world.running() as line:
        await line.bring_forward(payment)
        await sweep(world)
        await world.recover_fully()
        assert await line.books.balances(MINA) == ["100.00"]
        assert (await line.get(payment))["status"] == "pending"


async def test_an_unfreezing_that_came_before_recovery_still_delivers_the_money(world):
    async with world.running() as line:
        await line.fund("100.00")
        await world.back_up()
        ok(await line.books.control("freeze", MINA))
        await line.hear(transfers(transfer("3.00", "<TxId>in-1</TxId>")))
        waiting = await line.only("incoming", "needs_attention")
        await world.audit()
        published = list(world.events)
        ok(await line.books.control("unfreeze", MINA))
        await line.until(waiting, "completed")
        await world.audit()
    # Payments read the unfreezing, and was lost before it had published or sent anything more.
    thaw = next(r for r in reversed(world.events) if b'"unfreeze"' in r.value)
    world.events = [*published, thaw]
    await world.restore()

    async with world.running() as line:
        await world.recover_fully()
        await line.until(waiting, "completed")
        assert await line.books.balances(MINA, "liability.suspense.EUR") == ["103.00", "0.00"]


async def test_a_recovered_corridor_keeps_its_fee_account_open(world):
    async with world.running() as line:
        await line.fund("100.00")
        await line.books.open(FEE)
        await world.back_up()
        await line.corridor("EUR", "EUR", {"account": FEE, "fixed": "2"})
        await world.audit()
    await world.restore()

    async with world.running() as line:
        await world.recover_fully()
        assert outcome(await line.books.control("close", code(FEE))) == "system_account"


async def test_a_payout_that_was_under_way_meets_the_return_that_waited_for_recovery(world):
    async with world.running() as line:
        await line.fund("100.00")
        await world.back_up()
        payout, key = await line.unanswered("7.00")
        await world.audit()
    await world.restore()

    async with world.running() as line:
        heard = asyncio.create_task(line.hear(returned(key, "7.00")))
        await world.recover_fully()
        await heard
        (back,) = await line.find(kind="return")
        assert back["parent"] == payout["id"]
        await line.until(payout, "returned")
        await line.until(back, "completed")
        assert await line.books.balances(MINA, "float") == ["100.00", "100.00"]


@pytest.mark.parametrize("services", [(), ("payments",), ("ledger",)], ids=str)
async def test_a_killed_recovery_and_a_second_restore_pay_everything_once(
    world, services, monkeypatch
):
    async def killed(*_):
        raise InterruptedError

    async with world.running() as line:
        await line.fund("100.00")
        await line.books.open(OMAR)
        await line.hear(future("5.00", "in-1"))
        order = {"source": MINA, "amount": "9", "execute_at": soon(days=1), "wait": False}
        scheduled = ok(await line.post("payments", **order, destination=OMAR))
        await world.back_up()
        paid = await line.pay(MINA, OMAR, "10.00")
        ok(await line.refund(paid, "4.00"))
        await line.until(await line.pay_out("20.00"), "completed")
        silent, key = await line.unanswered("7.00")
        await world.audit()

    for is_first in (True, False):
        await world.restore(*services)
        async with world.running() as line:
            if is_first:
                await line.bring_forward(scheduled)
                with monkeypatch.context() as patch, pytest.raises(InterruptedError):
                    patch.setattr(Witnesses, "testify", killed)
                    await world.recover()
            await world.recover_fully()
            if is_first:
                await line.hear(statuses(status(key, "RJCT")))
                await world.next_day(line)
            await line.until(silent, "failed")
            await line.until(scheduled, "completed")
            await line.only("incoming", "completed")
            await world.audit()
            assert await line.books.balances(MINA, OMAR, "float") == ["70.00", "15.00", "85.00"]
            assert ((await line.get(paid))["refunded"], world.paid()) == ("4.00", ["20.00"])

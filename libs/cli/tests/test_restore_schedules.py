"""A scheduled payout that began in the time that a restore lost keeps the price that it paid."""

from counterfoil.common.database import open_pool
from counterfoil.payments.payments.saga import Saga
from support.bank_rail import MINA
from support.basics import eventually, ok
from support.paying import soon
from support.restoring import Outlasting

FEE = "revenue.fee.corridor.EUR"
PAYEE = {
    "rail": "bank",
    "account": "DE89370400440532013000",
    "name": "Ana",
    "customer_name": "Mina",
}


async def test_a_scheduled_payout_is_not_priced_again_after_a_restore(
    database, tmp_path, monkeypatch
):
    world = Outlasting(database, tmp_path / "backup", monkeypatch)

    async def charge(fixed):
        await line.corridor("EUR", "EUR", {"account": FEE, "fixed": fixed}, rail="bank")

    async with world.running(parts=["core"]) as line:
        await line.fund("100.00")
        await charge("1")
        order = {"source": MINA, "amount": "10", "payee": PAYEE, "execute_at": soon(days=1)}
        began, waited = [ok(await line.post("payments", wait=False, **order)) for _ in "ab"]
        await world.back_up()
        await charge("2")
        await line.bring_forward(began)
        await eventually(lambda: database.sql("payments", "TABLE dispatch"))
        await charge("4")
        await world.audit()
    await world.restore()
    await line.bring_forward(began, waited)
    await database.sql("payments", "UPDATE payment SET due_at = due_at - interval '1 minute'")

    async with world.running() as line, open_pool(database.dsn("payments"), "payments") as pool:
        await Saga(pool, database.settings("payments")).sweep(pool)
        assert [payment["steps"] for payment in await line.find()] == [[], []]
        await world.recover_fully()
        for payment, total in ((began, "12.00"), (waited, "14.00")):
            await eventually(lambda payment=payment: ends(world, payment))
            assert (await line.get(payment))["price"]["total"] == total
        assert await line.books.balances(MINA, FEE) == ["74.00", "6.00"]
        assert world.paid() == ["10.00", "10.00"]
        await world.audit()


async def test_a_payment_accepted_before_recovery_meets_the_recovered_corridor(
    database, tmp_path, monkeypatch
):
    world = Outlasting(database, tmp_path / "backup", monkeypatch)
    order = {"source": MINA, "amount": "10", "payee": PAYEE, "wait": False}
    async with world.running(parts=["core"]) as line:
        await line.fund("100.00")
        await world.back_up()
        await line.corridor("EUR", "EUR", {"account": FEE, "fixed": "2"}, rail="bank")
        lost = ok(await line.post("payments", **order))
        await eventually(lambda: database.sql("payments", "TABLE dispatch"))
        await line.corridor("EUR", "EUR", {"account": FEE, "fixed": "4"}, rail="bank")
        await world.audit()
    await world.restore()

    async with world.running() as line:
        new = ok(await line.post("payments", **order))
        ok(await line.post("payments", **order, id=lost["id"]))
        await eventually(lambda: has_published(database))
        await world.recover_fully()
        for payment, total in ((lost, "12.00"), (new, "14.00")):
            await eventually(lambda payment=payment: ends(world, payment))
            assert (await line.get(payment))["price"]["total"] == total
        assert await line.books.balances(MINA, FEE) == ["74.00", "6.00"]
        await world.audit()


async def has_published(database):
    return not await database.sql("payments", "SELECT FROM outbox WHERE topic = 'payments.events'")


async def ends(world, payment):
    await world.hurry(payment)
    return (await world.line.get(payment))["status"] == "completed"

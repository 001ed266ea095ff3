"""Money that was announced and had not settled, through a restore of payments."""

from datetime import UTC, datetime, timedelta

from support.bank_rail import MINA
from support.restoring import Outlasting


async def test_unsettled_money_still_waits_after_a_restore_and_then_ends(
    database, tmp_path, monkeypatch
):
    world = Outlasting(database, tmp_path / "backup", monkeypatch)
    bank, today = world.simulated, datetime.now(UTC).date()

    async def pay_in(amount, **terms):
        key = await bank.pay_in(MINA, amount, "EUR", "Omar", **terms)
        return key, (await line.find(known_as=key))[0]

    async with world.running() as line:
        await line.fund("100.00")
        await world.back_up()
        key, offer = await pay_in("1.00", kind="instant")
        _, later = await pay_in("2.00", settles_on=today + timedelta(2))
        _, rejected = await pay_in("40.00", kind="instant", decision="reject")
        await world.next_day(line)
        await world.audit()
    await world.restore("payments")
    async with world.running() as line:
        await world.recover_fully()
        assert (await line.get(rejected))["status"] == "failed"
        assert await line.balance(MINA) == 100

        _, due = await pay_in("4.00", settles_on=today + timedelta(1))
        await line.until(due, "completed")
        await bank.decide(key, "confirm")
        await world.next_day(line)
        for payment in (offer, later):
            await line.until(payment, "completed")
        assert await line.balance(MINA) == 107 == 100 + bank.net()["EUR"]

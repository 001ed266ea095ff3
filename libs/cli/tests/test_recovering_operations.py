"""After a restore, an account is kept open by just the payments that are under way on it."""

import pytest

from support.basics import ok, refusal
from support.books import code
from support.restoring import Outlasting


@pytest.mark.parametrize("kafka", [True, False])
async def test_recovery_ends_and_begins_what_the_backup_had_wrong(
    database, tmp_path, monkeypatch, kafka
):
    world = Outlasting(database, tmp_path / "backup", monkeypatch)

    async def into_suspense(line, number):
        key = await line.simulated.pay_in(number, "5.00", "EUR", "Zoë Würth")
        (incoming,) = await line.find(known_as=key)
        return await line.until(incoming, "needs_attention")

    async with world.running() as line:
        await line.books.open("omar", "00000002", "00000003")
        for number in ("00000002", "00000003"):
            ok(await line.books.control("freeze", number))
        earlier = await into_suspense(line, "00000002")
        await world.back_up()
        moved = ok(await line.resolve(earlier, "move", account=code("omar")))
        assert (moved["status"], moved["steps"][-1]["name"]) == ("completed", "finish")
        await into_suspense(line, "00000003")
        await world.audit()
    await world.restore("ledger")
    async with world.running() as line:
        await world.recover_fully(kafka=kafka)
        ok(await line.books.control("close", "00000002"))
        assert refusal(await line.books.control("close", "00000003")) == (422, "payments_under_way")

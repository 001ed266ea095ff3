"""Money that a closed system account kept out of the books is booked once that is reopened."""

from counterfoil.common.messages import commands
from counterfoil.ledger.accounts import control_store
from support.bank_rail import bank_line
from support.basics import eventually, ok

SUSPENSE = "liability.suspense.EUR"


async def test_incoming_money_is_booked_when_suspense_is_reopened(database, monkeypatch):
    async def is_booked():
        return await line.balance(SUSPENSE) == 7

    async with bank_line(database) as line:
        await line.books.open(SUSPENSE, floor=None)
        with monkeypatch.context() as earlier_release:
            earlier_release.setattr(control_store, "is_system_account", lambda _: False)
            ok(await line.books.control("close", SUSPENSE))
            await line.simulated.pay_in("00000003", "7.00", "EUR", "Omar")
            (stopped,) = await eventually(lambda: line.find(status="needs_attention"))
            assert (stopped["journals"], await line.balance(SUSPENSE)) == ([], 0)
        # This makes the ledger look for closed system accounts now, as it does when it starts.
        keep = {"code": "revenue.commission.EUR"}
        await line.bank.send("ledger.commands.payments", commands.KEEP_ACCOUNT_OPEN, keep)
        await eventually(is_booked)
        await line.agrees()

"""A payment on a rail that no process runs parks, and goes on when the rail runs again."""

from contextlib import asynccontextmanager

from counterfoil.cli.sandbox.bank import BIC, Bank
from counterfoil.cli.sandbox.script import Script
from counterfoil.cli.stack.services import EVERY
from counterfoil.payments.rails.files.rules import reason_of
from support.bank_rail import MINA, Line
from support.basics import eventually, ok, refusal
from support.in_process import in_process

RAILS = {"bank": {"bic": BIC}}


@asynccontextmanager
async def running(database, bank, parts):
    settings = {"rails": RAILS, "sandbox": True, "parts": parts, "rail_deadline_seconds": 0.3}
    async with in_process(database, *EVERY, **settings) as services:
        line = Line(services, bank)
        services.transport.attach(line)
        bank.join(services.transport)
        yield line


async def test_payments_park_while_no_process_runs_their_rail_and_each_can_end(database):
    bank = Bank(Script())
    async with running(database, bank, ["core"]) as line:
        await line.fund("100.00")
        waiting, cancelled, refused, by_hand = payouts = [
            await line.pay_out("10.00") for _ in range(4)
        ]
        for payout in payouts:
            parked = await line.until(payout, "needs_attention")
            assert parked["code"] == "rail_not_running"
            assert parked["detail"] == "no process runs the bank rail, and it has not been sent"

        assert ok(await line.cancel(cancelled))["code"] == "cancelled"
        failed = ok(await line.resolve(refused, "rejected"))
        assert (failed["code"], reason_of(failed["code"])) == ("rail_unreachable", "AB07")
        assert ok(await line.resolve(by_hand, "settled"))["status"] == "completed"
        assert await line.replay() == 1
        assert (await line.until(waiting, "needs_attention"))["code"] == "rail_not_running"

    async with running(database, bank, None) as line:
        await line.until(waiting, "completed")
        assert [entry.key for entry in bank.record] == [await line.key(waiting)]
        assert await line.balance(MINA) == 80
        await line.audit()


async def test_a_payment_that_left_before_its_rail_stopped_cannot_be_cancelled(database):
    bank = Bank(Script())
    async with running(database, bank, None) as line:
        await line.fund("100.00")
        payout, _ = await line.unanswered("10.00")
        await eventually(lambda: line.trail(payout))

    async with running(database, bank, ["core"]) as line:
        await database.sql("payments", "UPDATE dispatch SET due_at = now()")
        assert "may have been paid" in (await line.until(payout, "needs_attention"))["detail"]
        assert refusal(await line.cancel(payout)) == (422, "too_late")


async def test_a_rail_that_runs_is_not_taken_for_stopped_however_long_its_queue(database):
    async with running(database, Bank(Script()), ["core"]) as line:
        await line.fund("100.00")
        await database.sql("payments", "INSERT INTO rail_heartbeat VALUES ('bank', 'infinity')")
        queued = await line.pay_out("10.00")
        stopped = await line.pay_out("10.00")

        async def both_are_due():
            return len(await database.sql("payments", "SELECT FROM dispatch")) == 2

        await eventually(both_are_due)
        move = "UPDATE dispatch SET rail = 'acquirer' WHERE payment = $1"
        await database.sql("payments", move, stopped["id"])
        await line.until(stopped, "needs_attention")
        assert (await line.get(queued))["status"] == "pending"

"""After a recovery each payment goes on from where it was, and no repeat moves money again."""

import asyncio
from uuid import UUID

import pytest

from support.bank_rail import MINA, WURTH, returned, status, statuses, transfer, transfers
from support.basics import eventually, new_id, ok, refusal
from support.books import code
from support.paying import WAIT, soon
from support.repeating import Repeater
from support.restoring import Outlasting

OMAR, YEN = "00000002", f"{MINA}.JPY"


@pytest.fixture
def world(database, tmp_path, monkeypatch):
    return Outlasting(database, tmp_path / "backup", monkeypatch)


async def begin(line):
    """Mina has EUR 100.00, and Omar an empty account."""
    await line.fund("100.00")
    await line.books.open(OMAR)


async def payments(line):
    return {payment["id"]: payment for payment in await line.find()}


async def id_at_bank(line, payment):
    return UUID(await line.key(payment)).hex


async def make_due(world, *payments):
    """Moves the payments' own time to begin, which their rows hold twice."""
    await world.database.sql(
        "payments",
        """
        UPDATE payment SET due_at = now(), body = convert_to(regexp_replace(
            convert_from(body, 'utf8'),
            '"execute_at":"[^"]+"', '"execute_at":"2020-01-01T00:00:00Z"'
        ), 'utf8')
        WHERE id = ANY($1)
        """,
        [payment["id"] for payment in payments],
    )


async def test_no_repeat_of_any_request_or_message_moves_money_after_a_recovery(world):
    repeater = Repeater()
    async with world.running() as line:
        await begin(line)
        await world.back_up()
        repeater.watch(line)
        fee = {"account": "revenue.fees.EUR", "fixed": "0.50"}
        await line.books.open(YEN)
        await line.corridor("EUR", "JPY", fee)
        await line.corridor("EUR", "EUR", fee, rail="bank")
        ok(await line.rate("EUR", "JPY", "160"))
        used, unused, released = [
            ok(await line.quote(MINA, amount, destination=YEN)) for amount in ("10", "3", "4")
        ]
        ok(await line.refund(ok(await line.execute(used)), "333"))
        ok(await line.post(f"quotes/{released['id']}/release", id=None))
        ok(await line.refund(await line.pay(MINA, OMAR, "10.00"), "6.00"))
        ok(
            await line.post(
                "payments",
                False,
                source=MINA,
                destination=OMAR,
                amount="1",
                execute_at=soon(days=1),
            )
        )
        payout = await line.until(await line.pay_out("20.00"), "completed")
        key = await id_at_bank(line, payout)
        await line.hear(returned(key, "5.00"), returned(key, "16.00", "R2"))
        await line.hear(transfers(transfer("3.00", "<TxId>in-1</TxId>")))
        await line.only("incoming", "completed")
        (excess,) = await eventually(lambda: line.find(status="needs_attention"))
        ok(await line.resolve(excess, "move", account=code(OMAR)))
        await line.until(excess, "completed")
        await line.corridor("EUR", "EUR", rail="bank", enabled=False)
        await world.audit()
        before = await world.balances(), await payments(line)
    await world.restore()

    async with world.running() as line:
        assert refusal(await line.quote(MINA, "1", destination=YEN)) == (503, "unavailable")
        assert (await world.recover_fully()).to_do == []
        assert (await world.balances(), await payments(line)) == before
        assert await repeater.repeat(line) == {}
        await world.audit()
        assert (await world.balances(), await payments(line)) == before
        assert (world.paid(), await line.triage()) == (["20.00"], [])
        for quote in (used, released):
            assert refusal(await line.execute(quote)) == (422, "quote_ended")
        assert ok(await line.execute(unused))["price"]["delivered"] == "400"


async def test_a_saga_keeps_what_it_was_waiting_for_and_what_a_person_decided(world):
    async with world.running(bank={"pauses": [0.01]}) as line:
        await begin(line)
        await world.back_up()
        doubtful, key = await line.unanswered("7.00")
        await line.until(doubtful, "needs_attention")
        ok(await line.resolve(doubtful, "settled"))
        await line.until(doubtful, "completed")
        ok(await line.books.control("freeze", MINA))
        await line.hear(transfers(transfer("3.00", "<TxId>in-1</TxId>")))
        waiting = await line.only("incoming", "needs_attention")
        await world.audit()
    await world.restore()

    async with world.running() as line:
        assert refusal(await line.post("payments/replay", id=None)) == (503, "unavailable")
        # The bank contradicts the person, before its payout is known here again.
        heard = asyncio.create_task(line.hear(statuses(status(key, "RJCT"))))
        await world.recover_fully()
        await heard
        adjustment = await line.only("adjustment", "needs_attention")
        assert (adjustment["amount"], adjustment["parent"]) == ("7.00", doubtful["id"])
        ok(await line.books.control("unfreeze", MINA))
        await line.until(waiting, "completed")
        assert await line.books.balances(MINA, "float") == ["96.00", "103.00"]
        assert await line.triage() == []


@pytest.mark.long
async def test_a_lost_scheduled_payout_is_paid_once_its_request_is_repeated_or_else_fails(world):
    async def schedule(line, id, amount):
        body = {"source": MINA, "amount": amount, "payee": WURTH, "execute_at": tomorrow}
        return await line.post("payments", wait=False, id=id, **body)

    tomorrow = soon(days=1)
    async with world.running() as line:
        await begin(line)
        await world.back_up()
        repeated, forgotten = [ok(await schedule(line, new_id(), a)) for a in ("5.00", "6.00")]
        await line.corridor("EUR", "EUR", rail="bank")
        asked = {"id": new_id(), "payee": WURTH}
        quote = ok(await line.quote(MINA, "7.00", **asked))
        await world.audit()
    await world.restore()

    async with world.running() as line:
        to_do = (await world.recover_fully()).to_do
        assert [each.split(":")[0] for each in to_do] == [
            repeated["reference"],
            forgotten["reference"],
        ]
        ok(await schedule(line, repeated["id"], "5.00"))
        ok(await schedule(line, forgotten["id"], "60.00"))  # this is not the request that was lost
        await make_due(world, repeated, forgotten)
        await line.until(repeated, "completed")
        failed = await line.until(forgotten, "failed")
        assert (failed["code"], failed["journals"]) == ("parties_lost", [])
        assert refusal(await line.execute(quote)) == (422, "quote_ended")
        assert ok(await line.quote(MINA, "7.00", **asked))["price"] == quote["price"]
        await line.until(ok(await line.execute(quote)), "completed")
        assert world.paid() == ["5.00", "7.00"]
        assert all(WURTH["account"].encode() in record.value for record in line.sent)
        assert await line.books.balances(MINA) == ["88.00"]


@pytest.mark.long
async def test_a_payment_that_was_cancelled_in_the_lost_time_is_never_paid(world):
    async with world.running() as line:
        await begin(line)
        body = {"source": MINA, "destination": OMAR, "amount": "9.00", "execute_at": soon(days=1)}
        payment = ok(await line.post("payments", wait=False, **body))
        await world.back_up()
        assert ok(await line.cancel(payment))["code"] == "cancelled"
        await world.audit()
    await world.restore()

    async with world.running() as line:
        await make_due(world, payment)
        await world.recover_fully()
        await world.audit()
        assert (await line.get(payment))["code"] == "cancelled"
        assert await line.books.balances(MINA, OMAR) == ["100.00", "0.00"]


@pytest.mark.long
async def test_a_step_begun_before_recovery_for_a_payment_that_had_ended_is_voided(world):
    """No corridor binds a repayment, so it begins as soon as it is accepted."""
    loan = "asset.loan.00000009.EUR"
    body = {"id": new_id(), "source": MINA, "destination": loan, "amount": "9.00", "wait": False}
    async with world.running() as line:
        await begin(line)
        await line.books.open(loan)
        ok(await line.books.transfer(loan, OMAR, "50.00"))
        await world.back_up()
        payment = ok(await line.post("payments", **body, execute_at=soon(days=1)))
        assert ok(await line.cancel(payment))["code"] == "cancelled"
        await world.audit()
    await world.restore()

    async with world.running() as line:
        assert ok(await line.post("payments", **body))["steps"]
        await world.recover_fully()
        await world.audit()
        assert (await line.get(payment))["code"] == "cancelled"
        assert await line.books.balances(MINA, loan) == ["100.00", "50.00"]


@pytest.mark.long
async def test_nothing_is_sent_under_the_placeholder_for_a_lost_name(world):
    async with world.running() as line:
        await begin(line)
        await world.back_up()
        customers = line.bank.customers
        ada = ok(await customers.post("/v1/customers", json={"id": new_id(), "name": "Ada"}))
        path, body = f"/v1/customers/{ada['id']}/accounts", {"id": new_id(), "currency": "EUR"}
        account = ok(await customers.post(path, json=body, headers=WAIT))["code"]
        await line.books.fund(account, "5.00")
        await world.audit()
    await world.restore()

    async with world.running() as line:
        await world.recover_fully()
        payout = ok(await line.post("payments", source=account, amount="5.00", payee=WURTH))
        assert (payout["code"], line.sent) == ("payer_name_required", [])

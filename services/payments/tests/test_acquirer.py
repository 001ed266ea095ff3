"""Charges, payouts and refunds against the simulated acquirer, whose own record must agree."""

import asyncio
import json
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from standardwebhooks import Webhook

from counterfoil.cli.stack.rails import CALLBACK_PATH
from counterfoil.common.errors import Problem
from counterfoil.payments.rails.acquirer.calling import AcquirerRail
from support.basics import eventually, every_item, new_id, ok, refusal
from support.books import code
from support.in_process import in_process
from support.outside import ACTIONS, key_of, outside_world


@pytest.fixture
async def world(database):
    async with outside_world(database) as world:
        yield world


async def begin(world, action, behaviour):
    """Gives a payment of 10.00, Mina's balance before it, and what settling adds to that."""
    charge = await world.ends(await world.charge("10.00")) if action == "refund" else None
    before = await world.balance("mina")
    world.acquirer.script.coming.append(behaviour)
    if charge:
        return await world.refund(charge), before, -10
    if action == "charge":
        return await world.charge("10.00"), before, 10
    return await world.pay_out("acquirer", "10.00"), before, -10


@pytest.mark.parametrize("behaviour", ["accept", "answer_twice", "time_out", "lose_answer", "down"])
async def test_the_money_moves_once_however_the_call_goes(world, behaviour):
    world.acquirer.retry_after = None
    for action in ACTIONS:
        payment, before, change = await begin(world, action, behaviour)
        payment = await world.ends(payment)
        assert await world.balance("mina") == before + change
        assert [e.change for e in world.acquirer.record if e.key == key_of(payment)] == [change]
        if behaviour not in ("accept", "answer_twice"):
            assert world.acquirer.calls["POST", key_of(payment)] >= 2
        await world.agrees()


async def test_a_call_that_raises_after_the_money_moved_is_no_rejection(world, monkeypatch):
    send, faults = AcquirerRail.send, [RuntimeError("a fault of ours")]

    async def failing_once(rail, instructions):
        reports = await send(rail, instructions)
        if faults:
            raise faults.pop()
        return reports

    async def all_but_callbacks(point, id):
        return point != "news"

    monkeypatch.setattr(AcquirerRail, "send", failing_once)
    world.wire.lets_through = all_but_callbacks
    payment = await world.ends(await world.pay_out("acquirer", "10.00"))
    assert "the call ended in RuntimeError" in str(await world.trail(payment))
    assert await world.balance("mina") == 990
    await world.agrees(callbacks_owed=True)


async def test_a_refusal_gives_everything_back(world):
    for action in ACTIONS:
        payment, before, _ = await begin(world, action, "refuse")
        payment = await world.ends(payment, "failed")
        assert payment["code"] == "rail_rejected" and "do_not_honor" in payment["detail"]
        assert await world.balance("mina") == before
        await world.agrees()


@pytest.mark.parametrize("callbacks", ["after", "late"])
async def test_what_the_acquirer_sends_back_is_booked_even_before_its_outcome(world, callbacks):
    world.acquirer.callbacks, world.acquirer.late_by = callbacks, 0.2
    for action in ACTIONS:
        payment, before, _ = await begin(world, action, "return")
        await world.ends(payment, "returned")
        await world.agrees()
        (back,) = await every_item(world.payments, "/v1/payments", parent=payment["id"])
        assert (back["kind"], back["status"], back["amount"]) == ("return", "completed", "10.00")
        assert await world.balance("mina") == before


async def test_a_short_settlement_leaves_the_difference_in_suspense(world):
    for action, suspense in zip(ACTIONS, ["-0.01", "0.00", "0.01"], strict=True):
        payment, before, change = await begin(world, action, "settle_short")
        await world.ends(payment)
        await world.agrees(suspense=suspense)
        (gap,) = await every_item(world.payments, "/v1/payments", parent=payment["id"])
        assert (gap["kind"], gap["status"]) == ("adjustment", "needs_attention")
        assert await world.balance("mina") == before + change


@pytest.mark.parametrize("callbacks", ["first", "late", "never"])
async def test_a_callback_may_come_first_late_twice_or_never(world, callbacks):
    world.acquirer.callbacks, world.acquirer.late_by = callbacks, 0.2
    for action in ACTIONS:
        for behaviour, status in (("answer_twice", "completed"), ("refuse", "failed")):
            payment, before, change = await begin(world, action, behaviour)
            await world.ends(payment, status)
            await world.agrees()
            assert await world.balance("mina") == before + change * (status == "completed")
            said = [line["summary"] for line in await world.trail(payment)]
            called = [line for line in said if "called back" in line]
            assert len(called) == (0 if callbacks == "never" else 2 - (status == "failed"))
            if callbacks == "first":
                assert any(line in called for line in said[:2])


async def test_a_callback_ends_a_payment_that_has_parked(database):
    async with outside_world(database, acquirer={"pauses": [0.01], "timeout": 20}) as world:
        world.acquirer.callbacks, world.acquirer.late_by = "late", 3600
        payment = await world.ends(await world.pay_out("acquirer", "10.00"), "needs_attention")
        assert payment["code"] == "outcome_unknown"
        assert await world.balance("mina") == 990
        ok(await call_back(world, {"key": key_of(payment), "status": "succeeded"}))
        await world.ends(payment)
        await world.agrees(callbacks_owed=True)


async def test_a_chargeback_of_money_already_spent_is_booked_all_the_same(world):
    charge = await world.ends(await world.charge("10.00"))
    ok(await world.books.transfer("mina", "omar", "1010.00"))
    await world.acquirer.send_back(key_of(charge))
    await world.agrees(suspense="-10.00")
    (back,) = await every_item(world.payments, "/v1/payments", parent=charge["id"])
    assert (back["status"], back["code"]) == ("needs_attention", "in_suspense")


@pytest.mark.parametrize(("amount", "currency"), [("100", "JPY"), ("1.234", "KWD")])
async def test_an_amount_goes_out_with_its_own_decimals(world, amount, currency):
    mina = f"mina.{currency}"
    await world.books.open(mina)
    charges = [await world.ends(await world.charge(amount, mina)) for _ in range(2)]
    await world.ends(await world.pay_out("acquirer", amount, mina))
    await world.ends(await world.refund(charges[0]))
    sent = [(entry.kind, entry.amount, entry.currency) for entry in world.acquirer.record]
    assert sent == [(kind, amount, currency) for kind in ("charge", *ACTIONS)]
    await world.agrees()


@pytest.mark.parametrize("as_date", [False, True])
async def test_retry_after_is_waited_for(database, as_date):
    async with outside_world(database, acquirer={"timeout": 20}) as world:
        later = format_datetime(datetime.now(UTC) + timedelta(minutes=10), usegmt=True)
        world.acquirer.retry_after = later if as_date else "600"
        world.acquirer.script.coming.append("down")
        waiting = await world.charge("10.00")

        async def is_put_off():
            rows = await database.sql("payments", "SELECT due_at - now() FROM dispatch")
            return timedelta(minutes=9) < rows[0][0] <= timedelta(seconds=601)

        await eventually(is_put_off)
        await world.restart()
        await world.ends(await world.charge("5.00"))
        assert world.acquirer.calls["POST", key_of(waiting)] == 1
        await world.let_pass(timedelta(minutes=11))
        await world.ends(waiting)
        await world.agrees()


async def test_a_wrong_api_key_parks_and_refunds_nothing(database):
    async with outside_world(database, acquirer={"pauses": [0.01] * 3}) as world:
        right, world.acquirer.api_key = world.acquirer.api_key, "another"
        payment = await world.ends(await world.pay_out("acquirer", "10.00"), "needs_attention")
        assert await world.balance("mina") == 990
        assert any("401" in line["summary"] for line in await world.trail(payment))
        world.acquirer.api_key = right
        await world.restart(acquirer={})
        ok(await world.payments.post("/v1/payments/replay", json={"ids": [payment["id"]]}))
        await world.ends(payment)
        await world.agrees()


async def call_back(world, data, type="operation.updated", secret=None, age=0, tamper=b""):
    body = json.dumps({"type": type, "data": data}).encode()
    id, at = new_id(), datetime.fromtimestamp(int(time.time()) - age, UTC)
    headers = {
        "authorization": "",
        "webhook-id": id,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": Webhook(secret or world.acquirer.callback_secret).sign(id, at, body),
    }
    return await world.payments.post(CALLBACK_PATH, content=body + tamper, headers=headers)


async def test_a_callback_is_believed_only_with_a_good_signature(world):
    world.acquirer.script.usual = "down"
    payment = await world.charge("10.00")
    paid = {"key": key_of(payment), "status": "succeeded"}
    answers = [
        await call_back(world, paid, secret=f"whsec_{'a' * 32}"),
        await call_back(world, paid, age=600),
        await call_back(world, paid, age=-600),
        await call_back(world, paid, tamper=b" "),
        await world.payments.post(CALLBACK_PATH, json={"type": "operation.updated", "data": paid}),
    ]
    assert [refusal(answer) for answer in answers] == [(401, "unauthorized")] * 5
    assert (await world.find(payment))["steps"][-1]["status"] == "pending"
    assert await world.balance("mina") == 1000


async def test_a_callback_that_cannot_be_handled_says_why_and_changes_nothing(world):
    world.acquirer.script.usual = "down"
    payment = await world.charge("10.00")
    paid = {"key": key_of(payment), "status": "succeeded", "currency": "EUR"}
    answers = [
        await call_back(world, paid | {"key": new_id()}),
        await call_back(world, paid | {"amount": "10.001"}),
        await call_back(world, paid | {"amount": 10}),
        await call_back(world, paid | {"currency": "ZZZ"}),
        await call_back(world, None, "operation.reversed"),
        await call_back(world, paid | {"more": "x" * 70_000}),
    ]
    assert [refusal(answer) for answer in answers] == [
        (404, "not_found"),
        (422, "invalid_amount"),
        (422, "invalid_request"),
        (422, "unknown_asset"),
        (422, "invalid_request"),
        (413, "too_large"),
    ]
    assert ok(await call_back(world, paid, "something.new")) == {"understood": False}
    assert (await world.find(payment))["steps"][-1]["status"] == "pending"


async def test_one_chargeback_told_many_times_at_once_is_booked_once(world):
    charge = await world.ends(await world.charge("10.00"))
    await world.acquirer.send_back(key_of(charge))
    data = {"id": world.acquirer.record[-1].id, "key": key_of(charge), "kind": "charge"}
    data |= {"amount": "10.00", "currency": "EUR"}
    for answer in await asyncio.gather(
        *(call_back(world, data, "operation.reversed") for _ in range(5))
    ):
        ok(answer)
    await world.agrees()
    assert await world.balance("mina") == 1000


async def test_a_card_number_is_refused_and_no_token_reaches_an_event(world):
    payer = {"rail": "acquirer", "account": "4242 4242 4242 4242"}
    body = {"id": new_id(), "destination": code("mina"), "amount": "1", "payer": payer}
    assert refusal(await world.payments.post("/v1/payments", json=body)) == (422, "invalid_request")
    world.acquirer.script.coming.extend(["return", "refuse"])
    charge = await world.ends(await world.charge("10.00"), "returned")
    await world.ends(await world.pay_out("acquirer", "10.00"), "failed")
    await world.agrees()
    assert any("tok_card" in (line["body"] or "") for line in await world.trail(charge))
    published = b"".join(record.value for record in world.wire.published)
    assert charge["id"].encode() in published
    assert b"tok_" not in published and "Würth".encode() not in published


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"url": "http://127.0.0.1"}, "URL must begin with https"),
        ({"url": "https://a:b@127.0.0.1"}, "URL must have no login"),
        ({"api_key": "two words"}, "API_KEY"),
        ({"callback_secret": "whsec_c2hvcnQ="}, "CALLBACK_SECRET"),
        ({"pauses": "[]"}, "pauses"),
        ({"time_out": "5"}, "time_out: unknown field"),
    ],
)
async def test_a_wrong_setting_stops_the_start_and_is_named(database, change, said):
    options = {"url": "https://127.0.0.1", "api_key": "k", "callback_secret": "a" * 32}
    with pytest.raises(Problem, match=said):
        async with in_process(database, "payments", rails={"acquirer": options | change}):
            pass

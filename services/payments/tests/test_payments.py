import asyncio

import pytest

from counterfoil.common.messages import commands, ledger
from support.basics import eventually, every_item, new_id, ok, refusal
from support.books import Books, code
from support.in_process import in_process

WAIT = {"Prefer": "wait=30"}


def payment(source="mina", destination="omar", amount="4.00", **more):
    return {
        "id": new_id(),
        "source": code(source),
        "destination": code(destination),
        "amount": amount,
        **more,
    }


async def pay(bank, body, headers=WAIT):
    return await bank.payments.post("/v1/payments", json=body, headers=headers)


async def test_a_payment_completes_with_one_journal_that_payments_owns(bank):
    await bank.books.fund("mina", "10")
    response = await pay(bank, payment(metadata={"invoice": "7"}))
    paid = response.json()
    assert (response.status_code, paid["status"], paid["reference"]) == (
        201,
        "completed",
        "PAY-000001",
    )
    assert ok(await bank.payments.get(f"/v1/payments/{paid['id']}")) == paid
    (id,) = paid["journals"]
    assert [(s["id"], s["name"], s["status"]) for s in paid["steps"]] == [
        (id, "transfer", "posted")
    ]
    journal = ok(await bank.ledger.get(f"/v1/journals/{id}"))
    assert (journal["operation_id"], journal["metadata"]) == (paid["id"], {"invoice": "7"})
    assert refusal(await bank.books.reverse(id)) == (422, "not_owner")
    assert await bank.books.balances("mina", "omar") == ["6.00", "4.00"]


@pytest.mark.parametrize(
    ("to", "why"), [("omar", "insufficient_funds"), ("nobody", "unknown_account")]
)
async def test_a_payment_that_the_ledger_refuses_fails_for_good(bank, to, why):
    body = payment(destination=to)
    failed = ok(await pay(bank, body))
    assert (failed["status"], failed["code"], failed["journals"]) == ("failed", why, [])
    await bank.books.fund("mina", "10")
    assert ok(await pay(bank, body)) == failed


async def test_the_same_payment_many_times_at_once_pays_once(bank, database):
    await bank.books.fund("mina", "10")
    body = payment()
    # This replica's consumer hears nothing, so it can learn the outcome only from the database.
    async with in_process(database, "payments") as replica:
        responses = await asyncio.gather(*(pay(door, body) for door in [bank, replica] * 4))
    assert sorted(response.status_code for response in responses) == [200] * 7 + [201]
    assert len({response.text for response in responses}) == 1
    assert refusal(await pay(bank, body | {"amount": "5"})) == (409, "id_conflict")
    assert await bank.books.balances("mina") == ["6.00"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"source": "float"}, "not_customer_account"),
        ({"source": "liability.in_transit.EUR"}, "not_customer_account"),
        ({"destination": "float"}, "not_customer_account"),
        ({"destination": "mina"}, "same_account"),
        ({"destination": "omar.USD"}, "currency_mismatch"),
        ({"source": "mina.XYZ", "destination": "omar.XYZ"}, "unknown_asset"),
        ({"amount": "0.015"}, "invalid_amount"),
        ({"amount": 1.5}, "invalid_request"),
    ],
)
async def test_an_invalid_payment_is_not_accepted(bank, fields, expected):
    body = payment(**fields)
    assert refusal(await pay(bank, body)) == (422, expected)
    assert refusal(await bank.payments.get(f"/v1/payments/{body['id']}")) == (404, "not_found")


async def test_a_batch_is_paid_in_order_and_a_bad_item_fails_alone(bank):
    await bank.books.fund("mina", "4")
    batch = [payment(), payment(amount="x"), payment("omar", "mina", "3"), payment()]
    response = await bank.payments.post(
        "/v1/payments/batch", json={"payments": batch}, headers=WAIT
    )
    assert [(r["id"], r["status"], r["code"]) for r in ok(response)["results"]] == [
        (batch[0]["id"], "completed", None),
        (batch[1]["id"], "refused", "invalid_request"),
        (batch[2]["id"], "completed", None),
        (batch[3]["id"], "failed", "insufficient_funds"),
    ]
    assert (
        len({p["reference"] for p in await every_item(bank.payments, "/v1/payments", limit=1)}) == 3
    )
    (failed,) = await every_item(bank.payments, "/v1/payments", status="failed")
    assert failed["id"] == batch[3]["id"]


async def test_an_asset_that_the_ledger_learns_can_be_paid(bank):
    ok(await bank.ledger.post("/v1/assets", json={"code": "USDC", "decimals": 6}))
    await bank.books.open("float.USDC", "mina.USDC", "omar.USDC")
    await bank.books.fund("mina.USDC", "1")
    ok(await bank.readmodel.get(f"/v1/balances/{code('mina.USDC')}?min_version=1"))
    assert (
        ok(await pay(bank, payment("mina.USDC", "omar.USDC", "0.000001")))["status"] == "completed"
    )


@pytest.mark.parametrize("lost", ["command", "answer"])
async def test_the_sweep_asks_again_when_a_message_is_lost(database, lost):
    async with in_process(database, "ledger", "payments", "customers") as bank:
        books = Books(bank.ledger)
        await books.open("float", "mina", "omar")
        await books.fund("mina", "10")
        body = payment()
        response = await pay(bank, body, {"Prefer": "wait=1"})
        assert (response.status_code, response.json()["status"]) == (202, "pending")
        ((_, command),) = await bank.take_outbox("payments", "ledger.commands.payments")
        if lost == "answer":
            await bank.send("ledger.commands.payments", commands.POST_TRANSFER, command)
            await bank.take_outbox("ledger")
        await database.sql("payments", "UPDATE payment SET due_at = now()")
        await bank.start("outbox-relay")
        assert ok(await pay(bank, body))["status"] == "completed"
        assert await books.balances("mina") == ["6.00"]


async def test_a_repeated_or_foreign_answer_changes_nothing(database):
    async with in_process(database, "ledger", "payments") as bank:
        await Books(bank.ledger).open("mina", "omar", floor=None)
        body = payment()
        await pay(bank, body, {})
        ((_, command),) = await bank.take_outbox("payments", "ledger.commands.payments")
        await bank.send("ledger.commands.payments", commands.POST_TRANSFER, command)
        posted = (await bank.take_outbox("ledger"))[-1][1]
        foreign = posted | {"owner": "cards"}, posted | {"id": new_id()}
        await bank.send("ledger.events", ledger.JOURNAL_POSTED, *foreign)
        assert await bank.take_outbox("payments") == []
        for _ in range(2):
            await bank.send("ledger.events", ledger.JOURNAL_POSTED, posted, posted, *foreign)
        events = await eventually(lambda: bank.take_outbox("payments"))
        assert [type for type, _ in events] == ["payment_completed"]

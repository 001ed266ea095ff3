"""A corridor binds every payment that is made without a quote, by whichever interface."""

import json
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from counterfoil.common.fees import price_on_top
from counterfoil.common.messages.payments import RESUMED
from counterfoil.payments.quotes.model import FeeRule
from support.basics import new_id, ok, refusal
from support.books import code
from support.files import group, lines_of, pain, transfer, upload
from support.outside import PAYEES, key_of, outside_world
from support.paying import Paying, soon

FEE, ROUNDING = "revenue.fee.corridor.EUR", "revenue.rounding.EUR"
PAYEE = {"rail": "bank", **PAYEES["bank"]}
CLOSED = 422, "corridor_closed"


@pytest.fixture
async def world(database):
    """Mina has 1,000.00. A payout by the bank costs 1.00 and 1.5%."""
    async with outside_world(database) as world:
        world.paying = Paying(world)
        await world.fund("bank", "EUR", "1000")
        await charge(world, fixed="1", percent="1.5")
        yield world
        await world.paying.audit()


async def charge(world, rail="bank", enabled=True, **fee):
    await world.paying.corridor("EUR", "EUR", {"account": FEE, **fee}, rail=rail, enabled=enabled)


async def pay_out(world, amount, payee=PAYEE, **more):
    return await world.paying.post("payments", source="mina", amount=amount, payee=payee, **more)


async def test_the_payee_gets_the_amount_and_the_source_pays_the_fee_on_top(world):
    paid = ok(await pay_out(world, "33.33"))
    assert (paid["status"], paid["amount"], paid["price"]["total"]) == (
        "completed",
        "33.33",
        "34.83",
    )
    assert [entry.amount for entry in world.bank.record] == ["33.33"]
    assert await world.books.balances("mina", FEE, ROUNDING) == ["965.17", "1.49", "0.01"]
    journal = ok(await world.books.http.get(f"/v1/journals/{paid['journals'][0]}"))
    assert journal["metadata"] == {"remainders": "fee.1=199/200 total=1/200"}
    assert ok(await pay_out(world, "965.17"))["code"] == "insufficient_funds"

    free = ok(await pay_out(world, "5", {"rail": "acquirer", **PAYEES["acquirer"]}))
    assert (free["status"], free["price"]) == ("completed", None)
    assert await world.books.balances("mina") == ["960.17"]
    await world.agrees()


async def test_a_tiny_payout_pays_a_whole_minor_unit_and_keeps_its_own_metadata(world):
    await charge(world, percent="1")
    for metadata in ({"remainders": "mine"}, {f"key{n}": "" for n in range(50)}):
        paid = ok(await pay_out(world, "0.01", metadata=metadata))
        journal = ok(await world.books.http.get(f"/v1/journals/{paid['journals'][0]}"))
        assert (paid["price"]["total"], journal["metadata"]) == ("0.02", metadata)


async def test_a_batch_and_a_file_pay_the_same_fees_and_a_closed_corridor_refuses_them(world):
    async def batch():
        item = {"source": code("mina"), "amount": "100", "payee": PAYEE}
        items = [item | {"id": new_id()} for _ in range(2)]
        answer = ok(await world.paying.post("payments/batch", id=None, payments=items))
        return [result["code"] for result in answer["results"]]

    async def file(id):
        lines = transfer(PAYEE["account"], "100"), transfer("omar", "1")
        sent = ok(await upload(world, pain(group("mina", *lines), id=id)))
        return [line["code"] for line in await lines_of(world, sent)]

    assert await batch() + await file("M1") == [None] * 4
    assert await world.books.balances("mina", FEE) == ["691.50", "7.50"]
    await charge(world, enabled=False)
    assert await batch() + await file("M2") == ["corridor_closed"] * 3 + [None]
    assert len(world.bank.record) == 3


async def test_a_closed_corridor_leaves_the_id_free_and_a_repeat_keeps_its_answer(world):
    before, after = new_id(), new_id()
    first = ok(await pay_out(world, "10", id=before))
    await charge(world, enabled=False)
    assert ok(await pay_out(world, "10", id=before)) == first
    assert refusal(await pay_out(world, "10", id=after)) == CLOSED
    assert refusal(await pay_out(world, "10", execute_at=soon(days=-1))) == CLOSED
    await charge(world, fixed="2")
    assert ok(await pay_out(world, "10", id=after))["price"]["total"] == "12.00"


async def test_a_scheduled_payout_meets_the_corridor_of_the_time_that_it_begins(world):
    await charge(world, enabled=False)
    one, two = [ok(await pay_out(world, "10", execute_at=soon(days=1), wait=False)) for _ in "ab"]
    await charge(world, fixed="3")
    await world.paying.bring_forward(one)
    assert (await world.ends(one))["price"]["total"] == "13.00"
    await charge(world, enabled=False)
    await world.paying.bring_forward(two)
    failed = await world.ends(two, "failed")
    assert (failed["code"], failed["steps"]) == ("corridor_closed", [])
    assert await world.books.balances("mina", FEE) == ["987.00", "3.00"]
    await world.agrees()


async def test_unwinding_gives_the_fee_back_and_a_return_keeps_it(world):
    world.bank.script.coming.append("refuse")
    assert ok(await pay_out(world, "33.33"))["code"] == "rail_rejected"
    assert await world.books.balances("mina", FEE, ROUNDING) == ["1000.00", "0.00", "0.00"]
    await charge(world, "acquirer", fixed="2")
    paid = ok(await pay_out(world, "50", {"rail": "acquirer", **PAYEES["acquirer"]}))
    await world.acquirer.send_back(key_of(paid))
    await world.ends(paid, "returned")
    await world.agrees()
    assert await world.books.balances("mina", FEE) == ["998.00", "2.00"]


async def test_the_fee_of_a_failed_payout_follows_its_money_through_suspense(world):
    async def freeze_meanwhile(point, id):
        if point == "request":
            await world.books.control("freeze", "mina")
        return True

    world.bank.script.usual, world.wire.lets_through = "refuse", freeze_meanwhile
    stuck = ok(await pay_out(world, "33.33"))
    await world.agrees(suspense="34.83")
    assert ok(await world.paying.resolve(stuck, "move", account=code("omar")))["status"] == "failed"
    assert await world.books.balances("omar", FEE, ROUNDING) == ["34.83", "0.00", "0.00"]


async def test_a_corridor_within_the_bank_binds_internal_payments_and_not_refunds(world):
    assert (await world.paying.pay("mina", "omar", "10"))["price"] is None
    await charge(world, None, fixed="0.50")
    paid = await world.paying.pay("mina", "omar", "10")
    assert await world.books.balances("mina", "omar", FEE) == ["979.50", "20.00", "0.50"]
    await charge(world, None, enabled=False)
    closed = await world.paying.post("payments", source="mina", destination="omar", amount="1")
    assert refusal(closed) == CLOSED
    assert ok(await world.paying.refund(paid))["amount"] == "10.00"
    assert await world.books.balances("mina", "omar", FEE) == ["989.50", "10.00", "0.50"]


async def test_a_price_that_was_stored_without_a_total_has_one(world):
    paid = ok(
        await world.paying.execute(ok(await world.paying.quote("mina", "33.33", payee=PAYEE)))
    )
    assert (paid["price"].pop("total"), paid["price"]["delivered"]) == ("33.33", "31.83")
    assert RESUMED.decode(json.dumps(paid).encode()).price.total == "33.33"


@given(
    units=st.integers(1, 10**30),
    fees=st.lists(st.tuples(st.integers(0, 9), st.decimals(0, 99, places=6)), max_size=3),
)
def test_fees_on_top_round_up_by_less_than_a_minor_unit(units, fees):
    rules = [FeeRule(FEE, str(fixed), f"{percent:f}") for fixed, percent in fees]
    price = price_on_top(str(units), "JPY", rules)
    exact = units + sum(fixed + Fraction(percent) * units / 100 for fixed, percent in fees)
    assert 0 <= int(price.total) - exact < 1
    assert int(price.total) == units + int(price.rounding) + sum(int(f.amount) for f in price.fees)
    assert sum(map(Fraction, price.remainders.values())) == int(price.rounding)

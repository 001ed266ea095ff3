"""Money that the other side takes or sends back: from whom it comes, and what cannot stop it."""

from decimal import Decimal

import pytest

from counterfoil.payments import chart
from counterfoil.payments.payments import rules
from counterfoil.payments.payments.engine import step_id
from support.basics import eventually, every_item, ok, refusal
from support.books import code
from support.outside import PAYEES, everything, key_of, outside_world
from support.paying import Paying

SUSPENSE, FLOAT = "liability.suspense.EUR", "asset.float.acquirer.EUR"


@pytest.fixture
async def world(database):
    async with outside_world(database) as world:
        world.paying = Paying(world)
        yield world
        await world.paying.audit()


async def sweep(world, amount):
    """The acquirer pays its float over to our bank."""
    await world.books.open("asset.bank.EUR")
    ok(await world.books.transfer("asset.bank.EUR", FLOAT, amount))


async def charge_back(world, charge, status):
    await world.acquirer.send_back(key_of(charge))
    (back,) = await eventually(lambda: world.paying.find(parent=charge["id"], kind="return"))
    return await world.ends(back, status)


async def forced(world, payment):
    journals = await every_item(world.books.http, "/v1/journals", operation_id=payment["id"])
    return [journal["forced"] for journal in journals]


async def test_a_chargeback_takes_a_swept_float_below_zero_and_is_marked_as_forced(world):
    charge = await world.ends(await world.charge("100", to="omar"))
    await sweep(world, "1100")
    back = await charge_back(world, charge, "completed")
    assert await world.books.balances("omar", FLOAT, SUSPENSE) == ["0.00", "-100.00", "0.00"]
    assert (await forced(world, charge), await forced(world, back)) == ([False], [True])


async def test_a_chargeback_forces_the_float_and_never_the_customer(world):
    charge = await world.ends(await world.charge("100", to="omar"))
    await world.paying.pay("omar", "mina", "30")
    await sweep(world, "1100")
    assert (await charge_back(world, charge, "needs_attention"))["code"] == "in_suspense"
    assert await world.books.balances("omar", FLOAT, SUSPENSE) == ["70.00", "-100.00", "-100.00"]


async def test_a_chargeback_that_a_floor_stopped_before_the_upgrade_ends_on_replay(
    world, monkeypatch
):
    charge = await world.ends(await world.charge("100", to="omar"))
    await sweep(world, "1100")
    with monkeypatch.context() as released:
        released.setattr(chart, "forcible", lambda payment, accounts: [])
        back = await charge_back(world, charge, "needs_attention")
    assert await world.balance(FLOAT) == 0

    assert await world.paying.replay() == 1
    await world.ends(back)
    assert await world.books.balances("omar", FLOAT, SUSPENSE) == ["0.00", "-100.00", "0.00"]


async def test_a_payout_that_moved_more_than_its_float_held_is_booked_in_full(world):
    await sweep(world, "990")
    decide = world.acquirer._decide

    def overpay(entry, order, behaviour):
        entry.amount = "12.00"
        return decide(entry, order, behaviour)

    world.acquirer._decide = overpay
    await world.ends(await world.pay_out("acquirer", "10"))
    (adjustment,) = await world.paying.find(kind="adjustment")
    await world.ends(adjustment, "needs_attention")
    assert await world.balance(FLOAT) == await world.balance(SUSPENSE) == Decimal(-2)


async def take_back(world, payment, amount):
    """The acquirer reverses this much, and payments has heard."""
    await world.acquirer.send_back(key_of(payment), amount)
    await eventually(lambda: not any(entry.owed for entry in world.acquirer.record))


async def receivables(world):
    (cover,) = ok(await world.books.http.get("/v1/reports/float-cover"))["items"]
    return cover["receivables"]


async def parked(world):
    return await world.paying.find(status="needs_attention")


async def pending_refunds(world, charge, *amounts):
    """The acquirer has not had them, and gets each only once its key is in `world.let_through`."""

    async def lets_through(point, id):
        return point != "request" or id in world.let_through

    world.let_through, world.wire.lets_through = set(), lets_through
    refunds = [ok(await world.paying.refund(charge, amount, wait=False)) for amount in amounts]

    async def wait_for_the_rail():
        found = [await world.find(refund) for refund in refunds]
        return all(each["steps"][-1]["name"] == "rail" for each in found) and found

    return await eventually(wait_for_the_rail)


async def decline(world, refund):
    world.acquirer.script.coming.append("refuse")
    world.let_through.add(key_of(refund))
    await world.ends(refund, "failed")


async def test_a_chargeback_takes_what_is_left_and_only_the_excess_waits_in_suspense(world):
    charge = await world.ends(await world.charge("1000", to="omar"))
    await world.ends(ok(await world.paying.refund(charge, "0.01")))
    for _ in range(2):
        await take_back(world, charge, None)
    await world.agrees(suspense="-0.01")
    assert await world.balance("omar") == 0
    assert [(each["amount"], each["code"]) for each in await parked(world)] == [
        ("0.01", "in_suspense")
    ]
    assert (await world.find(charge))["status"] == "returned"


async def test_partial_chargebacks_and_refunds_never_take_more_than_the_charge(world):
    charge = await world.ends(await world.charge("100"))
    await take_back(world, charge, "30.00")
    await world.ends(ok(await world.paying.refund(charge, "25")))
    for amount in ("40.00", "20.00", "10.00"):
        await take_back(world, charge, amount)
    await world.agrees(suspense="-25")
    assert await world.balance("mina") == 1000
    assert sorted(each["amount"] for each in await parked(world)) == ["10.00", "15.00"]


async def test_a_refund_that_is_declined_after_the_chargeback_clears_the_excess(world):
    charge = await world.ends(await world.charge("1000", to="omar"))
    (refund,) = await pending_refunds(world, charge, "0.01")
    await take_back(world, charge, None)
    (excess,) = await eventually(lambda: parked(world))
    assert refusal(await world.paying.resolve(excess, "leave")) == (422, "not_resolvable")

    await decline(world, refund)
    await world.agrees()
    assert (await world.balance("omar"), await parked(world)) == (0, [])


async def declined_after_chargeback(world):
    """A refund of 40.00 is about to be declined, and its charge has been taken back whole."""
    charge = await world.ends(await world.charge("100", to="omar"))
    (refund,) = await pending_refunds(world, charge, "40")
    await take_back(world, charge, None)
    await eventually(lambda: world.paying.find(kind="return", status="completed"))
    (excess,) = await eventually(lambda: parked(world))
    undo_take = step_id(refund["id"], "undo_take", 1)

    def decline_it(lose=None):
        async def lets_through(point, id):
            return (point, id) != (lose, undo_take)

        world.acquirer.script.coming.append("refuse")
        world.wire.lets_through = lets_through

    return refund, excess, decline_it


async def test_an_excess_is_collected_without_waiting_for_the_declined_refund_to_end(world):
    refund, excess, decline_it = await declined_after_chargeback(world)
    decline_it(lose="event")
    await eventually(lambda: world.paying.find(id=excess["id"], status="completed"))
    assert ((await world.find(refund))["status"], await world.balance("omar")) == ("pending", 0)

    world.wire.lets_through = everything
    await world.hasten()
    await world.ends(refund, "failed")
    await world.agrees()
    assert (await world.find({"id": refund["parent"]}))["refunded"] == "100.00"


async def test_an_excess_that_overtook_the_declined_refund_is_collected_when_that_ends(world):
    refund, excess, decline_it = await declined_after_chargeback(world)
    decline_it(lose="command")

    async def found_nothing():
        return "short" in ((await world.find(excess))["detail"] or "")

    await eventually(found_nothing)
    world.wire.lets_through = everything
    await world.hasten()
    await world.ends(refund, "failed")
    await world.agrees()
    assert (await world.balance("omar"), await parked(world)) == (0, [])


async def test_a_declined_refund_and_the_excess_wait_together_for_a_frozen_account(world):
    refund, _, decline_it = await declined_after_chargeback(world)
    ok(await world.books.control("freeze", "omar"))
    decline_it()
    await world.ends(refund, "needs_attention")
    moved = await world.paying.resolve(refund, "move", account=code("mina"))
    assert refusal(moved) == (422, "not_resolvable")

    ok(await world.books.control("unfreeze", "omar"))
    await eventually(lambda: world.paying.find(kind="refund", status="failed"))
    await world.agrees()
    assert (await world.balance("omar"), await parked(world)) == (0, [])


async def test_each_declined_refund_clears_its_own_part_of_the_excess(world):
    charge = await world.ends(await world.charge("100", to="omar"))
    first, second, paid = await pending_refunds(world, charge, "10", "20", "5")
    world.let_through.add(key_of(paid))
    await world.ends(paid)
    await take_back(world, charge, None)
    for refund in (first, second):
        await decline(world, refund)
    await world.agrees(suspense="-5")
    (excess,) = await parked(world)
    assert (excess["amount"], excess["refunded"]) == ("35.00", "30.00")
    assert await world.balance("omar") == 0
    assert await receivables(world) == "5.00"

    ok(await world.paying.resolve(excess, "move", account=code("mina")))
    await world.agrees()
    assert await receivables(world) == "0.00"
    assert await world.balance("mina") == 995


async def test_a_declined_refund_that_is_larger_than_the_excess_leaves_the_rest(world):
    charge = await world.ends(await world.charge("100", to="omar"))
    (refund,) = await pending_refunds(world, charge, "60")
    await take_back(world, charge, "50.00")
    await decline(world, refund)
    await world.agrees()
    assert await world.balance("omar") == 50


@pytest.mark.parametrize("bounces_first", [True, False])
async def test_a_refund_that_bounces_does_not_stay_with_a_charged_back_customer(
    world, bounces_first
):
    charge = await world.ends(await world.charge("100", to="omar"))
    refund = await world.ends(ok(await world.paying.refund(charge, "40")))
    for payment in (refund, charge) if bounces_first else (charge, refund):
        await take_back(world, payment, None)
    await world.agrees()
    assert (await world.balance("omar"), await parked(world)) == (0, [])


@pytest.mark.parametrize("woken_by", ["unfreezing", "replay"])
async def test_money_for_a_frozen_account_goes_in_before_a_chargeback_is_taken_from_it(
    world, woken_by
):
    charge = await world.ends(await world.charge("100", to="omar"))
    refund = await world.ends(ok(await world.paying.refund(charge, "40")))
    await take_back(world, charge, None)
    await at_rest(world)
    ok(await world.books.control("freeze", "omar"))
    await take_back(world, refund, None)
    assert await at_rest(world, "omar") == [0]

    if woken_by == "replay":
        await world.database.sql("payments", "UPDATE payment SET waits_on = NULL")
    ok(await world.books.control("unfreeze", "omar"))
    if woken_by == "replay":
        assert await world.paying.replay() == 2
    await eventually(lambda: world.paying.find(parent=refund["id"], status="completed"))
    assert (await at_rest(world, "omar", SUSPENSE), await parked(world)) == ([0, 0], [])


async def over_returned_payout(world):
    """Mina pays EUR 100.00 for JPY 16,000, and JPY 17,000 come back."""
    await world.fund("acquirer", "JPY", "16000")
    await world.paying.corridor("EUR", "JPY", rail="acquirer")
    ok(await world.paying.rate("EUR", "JPY", "160"))
    payee = {"rail": "acquirer", **PAYEES["acquirer"]}
    quote = ok(await world.paying.quote("mina", "100", payee=payee, currency="JPY"))
    payout = await world.ends(ok(await world.paying.execute(quote)))
    await take_back(world, payout, "17000")
    return payout


async def at_rest(world, *accounts):
    async def nothing_is_pending():
        return not await world.paying.find(status="pending")

    await eventually(nothing_is_pending)
    return [await world.balance(account) for account in accounts]


async def test_an_over_returned_payout_gives_back_what_was_paid_at_its_own_rate(world):
    await over_returned_payout(world)
    assert await at_rest(world, "mina", "liability.suspense.JPY") == [1000, 1000]
    assert await at_rest(world, "equity.fx_position.EUR", "equity.fx_position.JPY") == [0, 0]


async def test_a_return_that_went_whole_to_suspense_before_the_upgrade_is_divided_on_replay(
    world, monkeypatch
):
    charge = await world.ends(await world.charge("1000", to="omar"))
    await world.ends(ok(await world.paying.refund(charge, "0.01")))
    accounts = "omar", SUSPENSE, "mina", "liability.suspense.JPY"
    with monkeypatch.context() as released:
        released.setattr(rules, "refundable", lambda payment: 0)
        await take_back(world, charge, None)
        await over_returned_payout(world)
        assert await at_rest(world, *accounts) == [Decimal("999.99"), -1000, 900, 17000]

    assert [await world.paying.replay(), await world.paying.replay()] == [2, 0]
    assert await at_rest(world, *accounts) == [0, Decimal("-0.01"), 1000, 1000]
    for excess in await parked(world):
        ok(await world.paying.resolve(excess, "leave"))
    assert await at_rest(world, *accounts) == [0, Decimal("-0.01"), 1000, 1000]

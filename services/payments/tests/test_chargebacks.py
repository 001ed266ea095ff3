"""Money that the other side takes or sends back: from whom it comes, and what cannot stop it."""

from decimal import Decimal

import pytest

from counterfoil.payments import chart
from support.basics import eventually, every_item, ok
from support.outside import key_of, outside_world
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

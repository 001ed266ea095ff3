"""What a rail says late, twice or in an odd order, told to the core as a rail would tell it."""

from datetime import timedelta

import pytest

from counterfoil.common.assets import open_assets
from counterfoil.common.database import open_pool
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.rails.model import Credit, Note, Parties, Report, Return
from counterfoil.payments.rails.news import News
from support.basics import eventually, new_id, ok, refusal
from support.books import code
from support.outside import key_of, outside_world
from support.paying import Paying

SUSPENSE, FLOAT = "liability.suspense.EUR", "asset.float.acquirer.EUR"
NOTE = Note("heard")


@pytest.fixture
async def world(database):
    async with (
        outside_world(database) as world,
        open_pool(database.dsn("payments"), "payments") as pool,
    ):
        saga = Saga(pool, database.settings("payments"))
        world.news = News("acquirer", await open_assets(pool), saga)
        world.paying = Paying(world)
        yield world
        await world.paying.audit()


async def unsent(world):
    """A payout of 10.00 that the dispatcher has not taken up."""
    await world.database.sql("payments", "ALTER TABLE dispatch ALTER due_at SET DEFAULT 'infinity'")
    payout = await world.pay_out("acquirer", "10")
    await eventually(lambda: world.database.sql("payments", "SELECT FROM dispatch"))
    return await world.find(payout)


async def tell(world, payment, verdict, **more):
    await world.news.report([Report(key_of(payment), verdict, NOTE, **more)])


async def take_back(world, payment, amount):
    direction = "out" if payment["kind"] == "charge" else "in"
    back = Return(new_id(), key_of(payment), amount, "EUR", None, NOTE, direction)
    await world.news.take_back([back], "")
    return (await world.paying.find(parent=payment["id"], kind="return"))[0]


async def test_the_amount_that_settled_is_booked_though_its_return_came_first(world):
    payout = await unsent(world)
    await take_back(world, payout, "9.00")
    for verdict in ("rejected", "settled", "settled"):
        await tell(world, payout, verdict, amount="9.00")
    await world.ends(payout, "returned")
    (adjustment,) = await world.paying.find(kind="adjustment")
    await world.ends(adjustment, "needs_attention")
    assert await world.books.balances("mina", SUSPENSE, FLOAT) == ["999.00", "1.00", "1000.00"]


async def test_a_payout_that_they_once_had_is_not_refunded_when_they_forget_it(world):
    payout = await unsent(world)
    await world.database.sql(
        "payments", "UPDATE dispatch SET sends = 2, first_sent_at = now(), last_sent_at = now()"
    )
    await tell(world, payout, "in_progress")
    await tell(world, payout, "not_received")
    await world.let_pass(timedelta(days=2))
    await world.restart({"pauses": [0.05]})
    await world.skip_pauses()
    assert (await world.ends(payout, "needs_attention"))["code"] == "outcome_unknown"
    assert await world.balance("mina") == 990


async def test_news_of_a_payout_that_we_have_no_record_of_sending_is_believed(world):
    """As after a restore from a backup."""
    payout = await unsent(world)
    await tell(world, payout, "in_progress")
    assert refusal(await world.paying.cancel(payout)) == (422, "too_late")
    await world.skip_pauses()
    await world.ends(payout)
    await world.agrees()


async def test_a_chargeback_is_not_taken_from_an_account_that_never_had_the_money(world):
    charge = await world.ends(await world.unchecked_charge("10", to="ghost"), "needs_attention")
    await world.books.open("ghost")
    await world.paying.pay("mina", "ghost", "50")
    await world.ends(await take_back(world, charge, "10.00"), "needs_attention")
    assert await world.books.balances("ghost", SUSPENSE, FLOAT) == ["50.00", "0.00", "1000.00"]


async def test_a_charge_is_not_placed_elsewhere_while_its_chargeback_waits_for_the_account(world):
    ok(await world.books.control("freeze", "mina"))
    charge = await world.ends(await world.unchecked_charge("10"), "needs_attention")
    back = await world.ends(await take_back(world, charge, "4.00"), "needs_attention")
    assert refusal(await world.paying.resolve(charge, "send_back")) == (422, "not_resolvable")
    ok(await world.paying.resolve(back, "leave"))
    ok(await world.paying.resolve(charge, "send_back"))
    (refund,) = await world.paying.find(kind="refund")
    await world.ends(refund)
    ok(await world.books.control("unfreeze", "mina"))
    assert await world.books.balances("mina", SUSPENSE, FLOAT) == ["1000.00", "0.00", "1000.00"]


async def test_charges_reach_an_unfrozen_account_before_their_chargebacks(world):
    ok(await world.books.control("freeze", "omar"))
    backs = []
    for _ in range(6):
        charge = await world.ends(await world.unchecked_charge("10", to="omar"), "needs_attention")
        backs.append(await world.ends(await take_back(world, charge, "10.00"), "needs_attention"))
    ok(await world.books.control("unfreeze", "omar"))

    async def all_went_through():
        return len(await world.paying.find(kind="return", status="completed")) == len(backs)

    await eventually(all_went_through)
    assert await world.books.balances("omar", SUSPENSE) == ["0.00", "0.00"]


async def test_a_charge_that_was_taken_back_past_what_is_left_is_refunded_no_further(world):
    charge = await world.ends(await world.charge("10"))
    ok(await world.paying.refund(charge, "4"))
    await take_back(world, charge, "10.00")
    await world.ends(charge, "returned")
    assert refusal(await world.paying.refund(charge)) == (422, "not_refundable")


async def test_only_a_replay_that_names_it_gives_money_to_an_account_opened_since(world):
    charge = await world.ends(await world.unchecked_charge("10", to="ghost"), "needs_attention")
    for _ in range(5):
        assert await world.paying.replay(ids=[charge["id"]]) == 1
        stuck = await world.ends(charge, "needs_attention")
    assert [step["attempt"] for step in stuck["steps"] if step["name"] == "deliver"] == [1, 6]
    await world.books.open("ghost")
    assert await world.paying.replay() == 0
    assert await world.paying.replay(ids=[charge["id"]]) == 1
    await world.ends(charge)
    assert await world.balance("ghost") == 10


async def test_money_for_an_account_of_the_banks_own_waits_for_a_person(world):
    await world.news.credit([Credit("1", FLOAT, "5", "EUR", Parties(), NOTE)], "")
    (incoming,) = await world.paying.find(kind="incoming")
    await world.ends(incoming, "needs_attention")
    resolve = world.paying.resolve
    assert refusal(await resolve(incoming, "move", account=FLOAT)) == (422, "invalid_request")
    assert refusal(await resolve(incoming, "leave", reason=" ")) == (422, "invalid_request")
    assert ok(await resolve(incoming, "move", account=code("omar")))["status"] == "completed"
    assert await world.books.balances("omar", FLOAT) == ["5.00", "1005.00"]

"""Money that leaves the bank, and what becomes of it when something is in the way."""

import asyncio
import random

import pytest

from counterfoil.common.database import open_pool
from counterfoil.payments.payments import trail
from support.basics import eventually, new_id, ok, refusal
from support.books import code
from support.outside import key_of, outside_world
from support.paying import Paying, soon

FEES = "revenue.fee.corridor.EUR", "revenue.fee.platform.EUR"
POSITIONS = "equity.fx_position.EUR", "equity.fx_position.KES"
SUSPENSE, FLOAT = "liability.suspense.EUR", "asset.float.acquirer.EUR"
PAYEE = {"rail": "acquirer", "account": "tok_account"}


@pytest.fixture
async def world(database):
    async with outside_world(database) as world:
        world.paying = Paying(world)
        yield world
        await world.paying.audit()


async def to_kenya(world, amount="1000.00"):
    await world.paying.corridor(
        "EUR", "KES", *({"account": fee, "fixed": "5.00"} for fee in FEES), rail="acquirer"
    )
    ok(await world.paying.rate("EUR", "KES", "139.80"))
    return ok(await world.paying.quote("mina", amount, payee=PAYEE, currency="KES"))


def pause_at(world, point):
    """Gives two events: one set when the point is reached, and one to set to let it go on."""
    reached, go = asyncio.Event(), asyncio.Event()

    async def lets_through(at, id):
        if at == point:
            reached.set()
            await go.wait()
        return True

    world.wire.lets_through = lets_through
    return reached, go


async def while_with_the_rail(world, behaviour, begin, meanwhile):
    world.acquirer.script.coming.append(behaviour)
    world.acquirer.callbacks = "never"
    reached, go = pause_at(world, "request")
    payment = await begin
    await reached.wait()
    ok(await meanwhile)
    go.set()
    return payment


async def parked(world, behaviour):
    """A payout of 10.00 whose one try went unanswered."""
    await world.restart({"pauses": [0.05]})
    world.acquirer.script.coming.append(behaviour)
    return await world.ends(await world.pay_out("acquirer", "10.00"), "needs_attention")


async def test_a_corridor_leaves_its_exposure_in_the_position_accounts(world):
    await world.fund("acquirer", "KES", "200000")
    quote = await to_kenya(world)
    paid = ok(await world.paying.execute(quote))
    assert [step["name"] for step in paid["steps"]] == [
        "take",
        "convert",
        "float",
        "rail",
        "settle",
    ]
    taken = ok(await world.books.http.get(f"/v1/journals/{paid['journals'][0]}"))["entries"][-1]
    assert (taken["account"], taken["balance"]) == ("liability.in_transit.EUR", "990.00")
    assert [(e.amount, e.currency) for e in world.acquirer.record] == [("138402.00", "KES")]
    balances = await world.books.balances("mina", *FEES, *POSITIONS)
    assert balances == ["0.00", "5.00", "5.00", "990.00", "-138402.00"]
    await world.agrees()

    await world.acquirer.send_back(key_of(paid))
    await world.ends(paid, "returned")
    await world.agrees()
    balances = await world.books.balances("mina", *FEES, *POSITIONS)
    assert balances == ["990.00", "5.00", "5.00", "0.00", "0.00"]


@pytest.mark.parametrize("code", ["float_unavailable", "rail_rejected"])
async def test_a_payout_that_fails_is_unwound_with_its_fees(world, code):
    if code == "rail_rejected":
        await world.fund("acquirer", "KES", "200000")
        world.acquirer.script.usual = "refuse"
    failed = ok(await world.paying.execute(await to_kenya(world)))
    assert (failed["status"], failed["code"]) == ("failed", code)
    assert await world.books.balances("mina", *FEES, *POSITIONS) == ["1000.00"] + ["0.00"] * 4
    await world.agrees()


async def test_of_two_payouts_that_race_for_the_float_one_leaves(world):
    await world.fund("acquirer", "GBP", "100")
    await world.books.open("float.GBP", "mina.GBP")
    await world.books.fund("mina.GBP", "160")
    both = [
        world.paying.post("payments", source="mina.GBP", amount="80", payee=PAYEE) for _ in "ab"
    ]
    ended = [ok(answer) for answer in await asyncio.gather(*both)]
    assert {payment["code"] for payment in ended} == {None, "float_unavailable"}
    assert [entry.amount for entry in world.acquirer.record] == ["80.00"]
    assert await world.books.balances("mina.GBP", "asset.float.acquirer.GBP") == ["80.00", "20.00"]


async def test_a_stranded_refund_waits_in_suspense_and_then_reaches_its_sender(world):
    await world.fund("acquirer", "KES", "200000")
    begin = world.post("payments", quote=(await to_kenya(world))["id"])
    payout = await while_with_the_rail(
        world, "refuse", begin, world.books.control("freeze", "mina")
    )
    assert (await world.ends(payout, "needs_attention"))["code"] == "in_suspense"
    await world.agrees(suspense="1000")
    assert await world.paying.replay() == 1
    await world.ends(payout, "needs_attention")
    ok(await world.books.control("unfreeze", "mina"))
    assert (await world.paying.until(payout, "failed"))["code"] == "rail_rejected"
    assert await world.books.balances("mina", *FEES) == ["1000.00", "0.00", "0.00"]
    await world.agrees()


async def test_money_for_a_frozen_sender_goes_where_a_person_says(world):
    begin, freeze = world.pay_out("acquirer", "1000"), world.books.control("freeze", "mina")
    payout = await while_with_the_rail(world, "refuse", begin, freeze)
    await world.ends(payout, "needs_attention")
    resolve = world.paying.resolve
    assert refusal(await resolve(payout, "settled")) == (422, "not_resolvable")
    assert refusal(await resolve(payout, "send_back")) == (422, "not_resolvable")
    assert (
        refusal(await resolve(payout, "move", account=code("omar.USD")))[1] == "currency_mismatch"
    )
    assert ok(await resolve(payout, "move", account=code("typo")))["status"] == "needs_attention"
    id = new_id()
    for _ in range(2):
        assert ok(await resolve(payout, "move", account=code("omar"), id=id))["status"] == "failed"
    assert refusal(await resolve(payout, "leave", id=id)) == (409, "id_conflict")
    assert await world.books.balances("omar") == ["1000.00"]
    last = (await world.trail(payout))[-1]
    assert (last["actor"], last["summary"]) == (
        "tester",
        f"resolved: move {code('omar')} (checked by phone)",
    )
    await world.agrees()


async def test_an_unwinding_that_fails_needs_attention_until_it_is_replayed(world):
    await world.fund("acquirer", "KES", "200000")
    begin = world.post("payments", quote=(await to_kenya(world))["id"])
    freeze = world.books.control("freeze", POSITIONS[1])
    payout = await while_with_the_rail(world, "refuse", begin, freeze)
    assert (await world.ends(payout, "needs_attention"))["code"] == "unwinding_failed"
    assert refusal(await world.paying.resolve(payout, "leave")) == (422, "not_resolvable")
    ok(await world.books.control("unfreeze", POSITIONS[1]))
    assert await world.paying.replay(code="in_suspense") == 0
    assert await world.paying.replay(ids=[payout["id"], new_id()]) == 1
    await world.ends(payout, "failed")
    assert await world.books.balances("mina") == ["1000.00"]
    await world.agrees()


async def test_a_settlement_is_booked_though_the_float_is_frozen(world):
    begin, freeze = world.pay_out("acquirer", "10"), world.books.control("freeze", FLOAT)
    payout = await while_with_the_rail(world, "accept", begin, freeze)
    await world.ends(payout, "needs_attention")
    assert await world.books.balances("liability.in_transit.EUR", SUSPENSE) == ["0.00", "10.00"]
    ok(await world.books.control("unfreeze", FLOAT))
    await world.paying.until(payout, "completed")
    await world.agrees()


@pytest.mark.parametrize(
    ("behaviour", "outcome", "status", "left"),
    [("lose_answer", "settled", "completed", 990), ("time_out", "rejected", "failed", 1000)],
)
async def test_a_person_says_what_the_rail_did(world, behaviour, outcome, status, left):
    payout = await parked(world, behaviour)
    assert (payout["code"], await world.balance("mina")) == ("outcome_unknown", 990)
    assert refusal(await world.paying.cancel(payout)) == (422, "too_late")
    assert ok(await world.paying.resolve(payout, outcome))["status"] == status
    assert refusal(await world.paying.resolve(payout, outcome)) == (422, "not_resolvable")
    assert await world.balance("mina") == left
    await world.agrees()


async def test_a_settlement_that_a_person_denied_is_booked_when_the_rail_shows_it(world):
    payout = await parked(world, "lose_answer")
    ok(await world.paying.resolve(payout, "rejected"))
    await world.acquirer.send_back(key_of(payout))
    await world.agrees()
    children = await world.paying.find(parent=payout["id"])
    assert {(child["kind"], child["source"], child["status"]) for child in children} == {
        ("adjustment", SUSPENSE, "needs_attention"),
        ("return", FLOAT, "needs_attention"),
    }
    for child in children:
        assert ok(await world.paying.resolve(child, "leave"))["status"] == "completed"
    assert await world.balance("mina") == 1000
    await world.agrees()


async def test_money_for_nobody_can_be_sent_back_and_waits_again_if_that_fails(world):
    charge = await world.ends(await world.unchecked_charge("10.00", to="ghost"), "needs_attention")
    await world.books.open("ghost")
    world.acquirer.script.coming.append("refuse")
    ok(await world.paying.resolve(charge, "send_back"))
    assert "did not send it back" in (await world.paying.until(charge, "needs_attention"))["detail"]
    await world.agrees(suspense="10")
    assert ok(await world.paying.resolve(charge, "send_back"))["status"] == "returned"
    await world.agrees()
    assert refusal(await world.paying.refund(charge)) == (422, "not_refundable")
    assert await world.books.balances("ghost", FLOAT) == ["0.00", "1000.00"]


@pytest.mark.parametrize("steps_answered", [0, 1, 2])
async def test_a_payout_is_cancelled_at_any_step_before_it_leaves(world, steps_answered):
    await world.fund("acquirer", "KES", "200000")
    quote, seen = await to_kenya(world), []
    reached, go = asyncio.Event(), asyncio.Event()

    async def lets_through(point, id):
        if point == "event" and id not in seen:
            seen.append(id)
            if len(seen) > steps_answered:
                reached.set()
                await go.wait()
        return True

    world.wire.lets_through = lets_through
    payout = await world.post("payments", quote=quote["id"])
    await reached.wait()
    assert (await world.paying.cancel(payout, wait=False)).status_code == 202
    go.set()
    assert (await world.ends(payout, "failed"))["code"] == "cancelled"
    assert (world.acquirer.calls, await world.balance("mina")) == ({}, 1000)
    await world.agrees()


async def test_a_payout_that_its_rail_has_not_taken_up_is_cancelled(world):
    scheduled = ok(
        await world.paying.post(
            "payments", False, source="mina", amount="1", payee=PAYEE, execute_at=soon(days=1)
        )
    )
    await world.database.sql("payments", "ALTER TABLE dispatch ALTER due_at SET DEFAULT 'infinity'")
    waiting = await world.pay_out("acquirer", "10")
    await eventually(lambda: world.database.sql("payments", "SELECT FROM dispatch"))
    for payout in (scheduled, waiting):
        assert ok(await world.paying.cancel(payout))["code"] == "cancelled"
    assert (world.acquirer.calls, await world.balance("mina")) == ({}, 1000)
    await world.agrees()


async def test_names_are_erased_once_a_payment_has_ended_and_its_retention_passed(world):
    done = await world.ends(await world.pay_out("acquirer", "1"))
    waiting = await parked(world, "time_out")

    async def named():
        rows = await world.database.sql("payments", "SELECT id::text, parties FROM party")
        return {row["id"] for row in rows if b"tok_account" in row["parties"]}

    for table, column in (("party", "created_at"), ("trail", "at")):
        await world.database.sql(
            "payments", f"UPDATE {table} SET {column} = now() - '9 day'::interval"
        )
    async with open_pool(world.database.dsn("payments"), "payments") as pool:
        await trail.erase(pool, 10)
        assert await named() == {done["id"], waiting["id"]}
        assert any(line["body"] for line in await world.trail(done))
        await trail.erase(pool, 8)
    assert await named() == {waiting["id"]}
    assert not any(line["body"] for line in await world.trail(done))


async def test_a_quote_that_outlasts_the_retention_keeps_its_payee(world):
    await world.paying.corridor("EUR", "EUR", rail="acquirer", quote_seconds=7 * 86_400)
    quote = ok(await world.paying.quote("mina", "10", payee=PAYEE))
    await world.database.sql("payments", "UPDATE party SET created_at = created_at - interval '2d'")
    async with open_pool(world.database.dsn("payments"), "payments") as pool:
        await trail.erase(pool, 1)
    paid = ok(await world.paying.execute(quote))
    query = "SELECT parties FROM party WHERE id = $1"
    assert b"tok_account" in (await world.database.sql("payments", query, paid["id"]))[0][0]


@pytest.mark.parametrize("seed", range(3))
async def test_whatever_happens_the_books_end_in_agreement_with_the_rail(world, seed):
    """Payouts, charges, refunds, returns and cancelling, while accounts freeze and thaw."""
    chance, made = random.Random(seed), []
    await world.fund("acquirer", "KES", "200000")
    ok(await world.paying.execute(await to_kenya(world, "20")))
    accounts = ["mina", FLOAT, FEES[0], POSITIONS[0], "liability.in_transit.EUR"]
    for _ in range(80):
        world.acquirer.script.usual = chance.choice(["accept", "refuse", "return", "answer_twice"])
        amount = f"{chance.randrange(11, 40)}.{chance.randrange(100):02}"
        match chance.choice(["out", "fx", "in", "refund", "cancel", "freeze", "thaw", "thaw"]):
            case "out":
                made.append(await world.pay_out("acquirer", amount))
            case "fx":
                quote = await world.paying.quote("mina", amount, payee=PAYEE, currency="KES")
                await world.paying.execute(ok(quote), wait=False)
            case "in":
                made.append(await world.charge(amount))
            case "refund" if made:
                await world.paying.refund(chance.choice(made), "5", wait=False)
            case "cancel" if made:
                await world.paying.cancel(made[-1], wait=False)
            case "freeze":
                account = chance.choice(accounts)
                # A second freeze would make a plain unfreeze ambiguous.
                await world.books.control("unfreeze", account)
                await world.books.control("freeze", account)
            case "thaw":
                for account in accounts:
                    await world.books.control("unfreeze", account)
    for account in accounts:
        await world.books.control("unfreeze", account)

    async def all_have_ended():
        await world.paying.replay()
        owed = any(entry.owed for entry in world.acquirer.record)
        return not owed and all(payment["ended_at"] for payment in await world.paying.find())

    await eventually(all_have_ended)
    await world.agrees()


async def test_a_payout_is_found_by_what_others_call_it(world):
    async def pay(**more):
        body = {"id": new_id(), "source": code("mina"), "amount": "1", "payee": PAYEE | more}
        return ok(
            await world.payments.post("/v1/payments", json=body, headers={"Prefer": "wait=30"})
        )

    async def found(**query):
        page = ok(await world.payments.get("/v1/payments", params=query))
        return [payment["id"] for payment in page["items"]]

    named, plain = await pay(end_to_end_id='Inv "7"/a'), await pay()
    assert await found(known_as='INV "7"/A') == [named["id"]]
    assert await found(known_as=key_of(plain).upper()) == [plain["id"]]
    assert await found(known_as="Inv") == await found(known_as=key_of(plain), id=named["id"]) == []
    assert await found(id=[named["id"], new_id()]) == [named["id"]]

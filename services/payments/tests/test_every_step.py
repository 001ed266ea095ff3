"""Each saga of each rail, with a fault at every point of every step.

One run stops and restarts the payments service at each point. Another loses each message once.
"""

from collections import Counter

import pytest

from counterfoil.common.bus import sweeping
from counterfoil.payments import app
from support.basics import eventually, every_item, ok
from support.books import code
from support.outside import PAYEES, key_of, outside_world
from support.paying import Paying

FEE = "revenue.fee.corridor.EUR"
# The bank knows an account by its number.
NUMBER = "12345678"


class Faults:
    """Strikes the first time that each step reaches each point."""

    def __init__(self, world, kind):
        self.world, self.kind = world, kind
        self.seen = Counter()

    def begin(self):
        self.world.wire.lets_through = self.strike

    async def strike(self, point, id):
        self.seen[point, id] += 1
        if self.seen[point, id] > 1:
            return True
        if self.kind == "stop":
            await self.world.restart()
        await self.world.hasten()
        # A service that stops before it commits is given the message again.
        return self.kind == "stop" and point != "commit"

    def struck(self, payment, names):
        assert [step["name"] for step in payment["steps"]] == names.split()
        for step in payment["steps"]:
            there, back = ("request", "answer") if step["name"] == "rail" else ("command", "event")
            assert self.seen[there, step["id"]] >= (3 if self.kind == "lose" else 1), step
            assert self.seen[back, step["id"]], step


async def only(world, **query):
    (payment,) = await eventually(lambda: every_item(world.payments, "/v1/payments", **query))
    return payment


async def to_kenya(world, faults, rail):
    paying = Paying(world)
    await world.fund(rail, "KES", "200000")
    await paying.corridor("EUR", "KES", {"account": FEE, "fixed": "10.00"}, rail=rail)
    ok(await paying.rate("EUR", "KES", "139.80"))
    faults.begin()
    payee = {"rail": rail, **PAYEES[rail]}
    quote = await world.post(
        "quotes", source=code("mina"), amount="1000.00", payee=payee, currency="KES"
    )

    async def is_open():
        return ok(await world.payments.get(f"/v1/quotes/{quote['id']}"))["status"] == "open"

    await eventually(is_open)
    assert faults.seen["command", quote["hold"]] and faults.seen["event", quote["hold"]]
    return await world.post("payments", quote=quote["id"])


async def fx_payout(world, faults, rail):
    payment = await world.ends(await to_kenya(world, faults, rail))
    faults.struck(payment, "take convert float rail settle")
    assert await world.balance(f"asset.float.{rail}.KES") == 200_000 - 138_402
    return {"mina": 0, FEE: 10, "equity.fx_position.EUR": 990, "equity.fx_position.KES": -138_402}


async def rejected_payout(world, faults, rail):
    getattr(world, rail).script.coming.append("refuse")
    payment = await world.ends(await to_kenya(world, faults, rail), "failed")
    faults.struck(payment, "take convert float rail undo_float undo_convert undo_take")
    return {"mina": 1000, FEE: 0, "equity.fx_position.EUR": 0, "equity.fx_position.KES": 0}


async def money_in(world, faults, rail):
    """A charge, or an incoming payment."""
    await world.books.open(NUMBER)
    if faults:
        faults.begin()
    if rail == "acquirer":
        return await world.ends(await world.charge("25.00", NUMBER))
    key = await world.bank.pay_in(NUMBER, "25.00", "EUR", "Zoë Würth")
    assert not faults or faults.seen["news", key]
    return await world.ends(await only(world, kind="incoming"))


async def arrival(world, faults, rail):
    faults.struck(
        await money_in(world, faults, rail), "book" if rail == "bank" else "check rail book finish"
    )
    return {NUMBER: 25}


async def refund(world, faults, rail):
    payment = await money_in(world, None, rail)
    faults.begin()
    faults.struck(await world.ends(await world.refund(payment)), "take float rail settle")
    return {NUMBER: 0}


async def sent_back(world, faults, rail, payment):
    faults.begin()
    await getattr(world, rail).send_back(key_of(payment))
    faults.struck(await world.ends(await only(world, kind="return")), "book")
    await world.ends(payment, "returned")
    assert faults.seen["news", key_of(payment)]


async def returned_payout(world, faults, rail):
    await world.fund(rail, "EUR", "100")
    await sent_back(world, faults, rail, await world.ends(await world.pay_out(rail, "25.00")))
    return {"mina": 1000}


async def chargeback(world, faults, rail):
    await sent_back(world, faults, rail, await money_in(world, None, rail))
    return {NUMBER: 0}


STORIES = [
    *(
        (rail, story)
        for rail in ("acquirer", "bank")
        for story in (arrival, fx_payout, rejected_payout, refund, returned_payout)
    ),
    ("acquirer", chargeback),
]


@pytest.mark.parametrize("fault", ["stop", "lose"])
@pytest.mark.parametrize(("rail", "story"), STORIES)
async def test_the_books_agree_with_the_counterparty(database, monkeypatch, rail, story, fault):
    monkeypatch.setattr(app, "_SWEEP_SECONDS", 0.05)
    monkeypatch.setattr(sweeping, "_RELAY_PATIENCE", 0.1)
    async with outside_world(database, customers=(rail, story) == ("bank", refund)) as world:
        # Or a callback would make up for each lost answer.
        world.acquirer.callbacks = "never"
        balances = await story(world, Faults(world, fault), rail)
        await world.agrees()
        assert {name: await world.balance(name) for name in balances} == balances

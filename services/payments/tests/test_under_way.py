"""A card is charged only for an account that can take the money, and an account is not closed
while a payment may still move its money."""

import asyncio
from contextlib import contextmanager
from importlib.resources import files
from unittest.mock import patch

import pytest

from counterfoil.cli.backups import operations as recovery
from counterfoil.common.database import open_pool, transaction
from counterfoil.common.messages import commands, operations, topics
from counterfoil.common.messages.envelope import Record
from counterfoil.ledger.operations import store as stored
from counterfoil.ledger.operations import transit
from counterfoil.payments.payments import under_way
from support.basics import eventually, new_id, ok, refusal
from support.books import code, transfer
from support.outside import everything, key_of, outside_world
from support.paying import Paying

UNDER_WAY = (422, "payments_under_way")


@pytest.fixture
async def world(database):
    async with outside_world(database) as world:
        world.paying = Paying(world)
        yield world


def close(world, name, **more):
    return world.books.control("close", name, **more)


async def listed(world, name):
    path = f"/v1/accounts/{code(name)}/payments-under-way"
    return ok(await world.books.http.get(path))["payments"]


@contextmanager
def rail_is_slow(world):
    async def lets_through(point, id):
        return point != "request"

    world.wire.lets_through = lets_through
    yield
    world.wire.lets_through = everything


async def at_the_rail(world, payment):
    async def is_there():
        return (await world.find(payment))["steps"][-1]["name"] == "rail"

    await eventually(is_there)
    return payment


@pytest.mark.parametrize(
    ("account", "control", "cause"),
    [
        ("ghost", None, "unknown_account"),
        ("omar", "close", "account_closed"),
        ("omar", "freeze", "account_frozen"),
    ],
)
async def test_a_card_is_not_charged_for_an_account_that_cannot_take_it(
    world, account, control, cause
):
    if control:
        ok(await world.books.control(control, account))
    charge = await world.ends(await world.charge("10", to=account), "failed")
    assert (charge["code"], charge["journals"]) == (cause, [])
    assert list(world.acquirer.record) == []


async def test_an_account_that_is_new_or_frozen_only_for_debits_takes_a_charge(world):
    await world.books.open("pia")
    ok(await world.books.control("freeze", "pia", scope="debits"))
    await world.ends(await world.charge("10", to="pia"))
    assert await world.balance("pia") == 10


async def test_a_charge_is_cancelled_while_its_check_is_unanswered(world):
    async def no_answers(point, id):
        return point != "event"

    world.wire.lets_through = no_answers
    payer = {"rail": "acquirer", "account": "tok_card"}
    charge = await world.post("payments", destination=code("omar"), amount="1", payer=payer)
    await eventually(lambda: listed(world, "omar"))
    ok(await world.paying.cancel(charge, wait=False))
    world.wire.lets_through = everything
    await world.hasten()
    assert (await world.ends(charge, "failed"))["code"] == "cancelled"
    assert list(world.acquirer.record) == []
    ok(await close(world, "omar"))


@pytest.mark.parametrize(("answer", "status"), [("accept", "completed"), ("refuse", "failed")])
async def test_closing_waits_for_a_charge_at_the_acquirer(world, answer, status):
    world.acquirer.script.usual = answer
    with rail_is_slow(world):
        charge = await world.charge("10", to="omar")
        assert refusal(await close(world, "omar")) == UNDER_WAY
        assert await listed(world, "omar") == [charge["id"]]
    await world.ends(charge, status)
    ok(await close(world, "omar", pay_to=code("mina")))


@pytest.mark.parametrize("kind", ["payout", "refund", "converted payout"])
async def test_closing_waits_for_money_that_is_leaving(world, kind):
    charge = await world.ends(await world.charge("10", to="omar"))
    await world.fund("acquirer", "KES", "200000")
    await world.paying.corridor("EUR", "KES", rail="acquirer")
    ok(await world.paying.rate("EUR", "KES", "140"))
    world.acquirer.script.usual = "refuse"
    with rail_is_slow(world):
        if kind == "converted payout":
            payee = {"rail": "acquirer", "account": "tok_account"}
            quote = ok(await world.paying.quote("omar", "10", payee=payee, currency="KES"))
            leaving = ok(await world.paying.execute(quote, wait=False))
        elif kind == "payout":
            leaving = await world.pay_out("acquirer", "10", source="omar")
        else:
            leaving = await world.refund(charge)
        await at_the_rail(world, leaving)
        assert await world.balance("omar") == 0
        assert refusal(await close(world, "omar")) == UNDER_WAY
        assert (await listed(world, "omar"), await listed(world, "mina")) == ([leaving["id"]], [])
    await world.ends(leaving, "failed")
    assert await world.balance("omar") == 10
    ok(await close(world, "omar", pay_to=code("mina")))


async def test_a_payout_that_has_ended_does_not_count_while_anothers_is_in_transit(world):
    await world.paying.pay("mina", "omar", "10")
    await world.ends(await world.pay_out("acquirer", "10", source="omar"))
    with rail_is_slow(world):
        await at_the_rail(world, await world.pay_out("acquirer", "10"))
        ok(await close(world, "omar"))


@pytest.mark.parametrize("cache", ["late", "folded", "rebuilt"])
async def test_the_payments_in_transit_are_exact_whatever_the_state_of_their_cache(world, cache):
    async def update_cache():
        async with open_pool(world.database.dsn("ledger"), "ledger") as pool:
            if cache == "rebuilt":
                async with transaction(pool) as tx:
                    await transit.rebuild(tx)
            elif cache == "folded":
                await transit.fold(pool)
            else:
                await pool.execute("TRUNCATE transit_payment, transit_watermark")

    async def cached():
        await update_cache()
        rows = await world.database.sql("ledger", "SELECT operation::text FROM transit_payment")
        return [row[0] for row in rows]

    await world.ends(await world.pay_out("acquirer", "1"))
    with rail_is_slow(world):
        payout = await at_the_rail(world, await world.pay_out("acquirer", "2"))
        await update_cache()
        assert (await listed(world, "mina"), await listed(world, "omar")) == ([payout["id"]], [])
        if cache != "late":
            assert await eventually(cached) == [payout["id"]]
    await world.ends(payout)
    assert await listed(world, "mina") == []

    async def is_empty():
        return not await cached()

    await eventually(is_empty)


async def test_finding_the_payments_under_way_reads_no_history(world):
    history = [transfer("mina", "omar", "0.01") for _ in range(500)]
    ok(await world.books.http.post("/v1/transfers/batch", json={"transfers": history}))
    with rail_is_slow(world):
        payout = await at_the_rail(world, await world.pay_out("acquirer", "2"))
        async with (
            open_pool(world.database.dsn("ledger"), "ledger") as pool,
            transaction(pool) as tx,
        ):
            found = await stored.under_way(tx, [code("mina")], limit=100)
            rows_read = await tx.fetchval(
                """
                SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables
                WHERE relname IN ('entry', 'journal')
                """
            )
    assert found == {code("mina"): [payout["id"]]}
    assert rows_read < 20


async def test_closing_waits_for_money_in_suspense_until_a_person_places_it(world):
    await world.books.open("12345678")
    ok(await world.books.control("freeze", "12345678"))
    await world.bank.pay_in("12345678", "25.00", "EUR", "Zoë Würth")
    (incoming,) = await eventually(lambda: world.paying.find(code="in_suspense"))
    assert refusal(await close(world, "12345678")) == UNDER_WAY
    ok(await world.paying.resolve(incoming, "move", account=code("omar")))
    await world.ends(incoming)
    ok(await close(world, "12345678"))


async def test_closing_waits_for_a_rejected_payout_that_the_account_could_not_take_back(world):
    await world.paying.pay("mina", "omar", "10")
    world.acquirer.script.usual = "refuse"
    with rail_is_slow(world):
        payout = await at_the_rail(world, await world.pay_out("acquirer", "10", source="omar"))
        ok(await world.books.control("freeze", "omar"))
    await world.ends(payout, "needs_attention")
    assert refusal(await close(world, "omar")) == UNDER_WAY


async def test_a_charge_in_flight_at_the_upgrade_is_made_once_and_keeps_its_account_open(world):
    with rail_is_slow(world):
        with patch.object(under_way, "notice", return_value=[]):
            charge = await world.unchecked_charge("10", to="omar")
        assert await listed(world, "omar") == []
        migration = files("counterfoil.payments") / "migrations" / "0011_payers.sql"
        await world.database.sql("payments", migration.read_text().split("\n\n")[-1])
        await eventually(lambda: listed(world, "omar"))
        assert refusal(await close(world, "omar")) == UNDER_WAY
    ended = await world.ends(charge)
    assert [step["name"] for step in ended["steps"]] == ["rail", "book", "finish"]
    assert [entry.key for entry in world.acquirer.record] == [key_of(charge)]
    assert (await world.balance("omar"), await listed(world, "omar")) == (10, [])


async def test_a_charge_and_a_closing_that_race_never_both_succeed(world):
    names = [f"racer{n}" for n in range(12)]
    await world.books.open(*names)

    async def race(name, turns):
        async def close_later():
            for _ in range(turns):
                await world.books.account(name)
            return await close(world, name)

        charge, closing = await asyncio.gather(world.charge("1", to=name), close_later())
        await world.ends(charge, "failed" if closing.is_success else "completed")

    await asyncio.gather(*(race(name, turns) for turns, name in enumerate(names)))
    await world.agrees()


async def test_a_scheduled_payment_does_not_keep_an_account_open_and_fails_on_its_date(world):
    payer = {"rail": "acquirer", "account": "tok_card"}
    later = {"amount": "1", "payer": payer, "execute_at": "2999-01-01T00:00:00Z"}
    charge = await world.post("payments", destination=code("omar"), **later)
    ok(await close(world, "omar"))
    await world.database.sql(
        "payments",
        """
        UPDATE payment SET due_at = now(),
            body = convert_to(replace(convert_from(body, 'utf8'), '"2999-', '"1999-'), 'utf8')
        """,
    )
    assert (await world.ends(charge, "failed"))["code"] == "account_closed"


async def test_recovery_restores_what_is_under_way_and_ends_what_payments_lost(world):
    database = world.database
    with rail_is_slow(world):
        charge = await world.charge("10", to="omar")
        # The ledger has lost the charge, and has an operation that payments does not know.
        await database.sql("ledger", "UPDATE operation SET id = $1", new_id())
        async with (
            open_pool(database.dsn("ledger"), "ledger") as ledger,
            open_pool(database.dsn("payments"), "payments") as payments,
        ):
            await recovery.reconcile(ledger, payments)
        assert await listed(world, "omar") == [charge["id"]]


async def send(ledger, producer, *pairs):
    await ledger.transport.publish(
        [
            Record(
                topics.commands(producer),
                None,
                type.encode(type.model(**body)),
                [("ce_type", type.name.encode())],
            )
            for type, body in pairs
        ]
    )


async def test_a_closing_sees_a_payout_that_is_decided_in_the_same_batch(ledger, books):
    await books.open("liability.in_transit.EUR")
    await books.fund("mina", "10")
    take = transfer("mina", "liability.in_transit.EUR", "10", kind="payout", operation_id=new_id())
    closing = {"id": new_id(), "account": code("mina")}
    await send(
        ledger, "payments", (commands.POST_TRANSFER, take), (commands.CLOSE_ACCOUNT, closing)
    )
    type, event = (await ledger.take_outbox("ledger"))[-1]
    assert (type, event["code"]) == ("command_refused", "payments_under_way")


async def test_a_late_beginning_or_another_producers_keeps_no_account_open(ledger, books):
    ids = {"id": new_id(), "operation_id": new_id()}
    begin = operations.BEGIN, ids | {"account": code("mina")}
    await send(ledger, "cards", begin)
    assert await ledger.database.sql("ledger", "SELECT FROM operation") == []
    await send(ledger, "payments", (operations.END, ids))
    await send(ledger, "payments", begin)
    ok(await books.control("close", "mina"))

import asyncio
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from counterfoil.cli import rebuilding
from counterfoil.common.database import open_pool
from counterfoil.common.leases import Superseded, leased
from counterfoil.common.settings import Settings
from counterfoil.ledger.days.store import day_at
from support.basics import eventually, new_id, ok, refusal
from support.books import Books, code
from support.days import Days, faults
from support.in_process import in_process
from support.interrupting import STEPS, expire_lease, held_up

PAID = "expense.interest.deposit.EUR"


async def with_saver(services):
    """Mina earns 1.00 a day."""
    days = Days(Books(services.ledger))
    await days.product("saver", "deposit", "0.0365", "daily")
    await days.books.open("mina", product="saver")
    await days.books.open("float", "omar")
    await days.books.fund("mina", "10000")
    return days


@pytest.fixture
async def days(database):
    async with in_process(database, "ledger", sandbox=True) as services:
        yield await with_saver(services)


async def test_a_lease_has_one_holder_and_fences_the_last(ledger, database):
    async with open_pool(database.dsn("ledger"), "ledger") as pool:
        async with leased(pool, "work") as first:
            async with leased(pool, "work") as rival, leased(pool, "other") as other:
                assert (rival, other.epoch) == (None, 1)
            await expire_lease(database)
            async with leased(pool, "work") as second:
                assert second.epoch == first.epoch + 1
                with pytest.raises(Superseded):
                    await first.renew()
                with pytest.raises(Superseded):
                    async with first.transaction():
                        pass
                await first.give_up()
                async with second.transaction() as tx:
                    await tx.execute("UPDATE lease SET expires_at = now()")  # as if it took long
                async with leased(pool, "work") as rival:
                    assert rival is None
        async with leased(pool, "work") as third:
            assert third.epoch == second.epoch + 1


async def test_after_an_outage_each_day_is_run_in_turn_and_only_a_sandbox_hurries(database):
    async with in_process(database, "ledger") as services:
        days = await with_saver(services)
        today = await days.today()
        asked = await days.http.post("/v1/day/advance", json={"id": new_id(), "to": "2999-01-01"})
        assert (refusal(asked)[1], await days.today()) == ("not_sandbox", today)
        await services.take_outbox("ledger")
    await database.tamper(
        "ledger",
        """
        UPDATE books SET day = day - 5; UPDATE business_day SET day = day - 5;
        UPDATE accrual SET day = day - 5, since = since - 5;
        UPDATE product_rate SET starts = starts - 5;
        UPDATE entry SET effective_date = effective_date - 5;
        -- What asking for the business day, while it was behind the calendar, leaves.
        INSERT INTO clock_move SELECT gen_random_uuid(), day, -5, '' FROM books;
        """,
    )
    async with in_process(database, "ledger") as services:
        days = Days(Books(services.ledger))

        async def caught_up():
            finished = ok(await days.http.get("/v1/day"))["finished_through"]
            return finished == str(today - timedelta(1))

        await eventually(caught_up)
        paid = [(e["effective_date"], e["amount"]) for e in (await days.entries("mina"))[1:]]
        assert paid == [(str(today - timedelta(n)), "1.00") for n in range(5, 0, -1)]
        told = [type for type, _ in await services.take_outbox("ledger")]
        assert told.count("day_started") == 5


async def test_a_journal_that_commits_as_the_day_turns_earns_for_that_day(days, database):
    first = await days.today()
    late = days.books.fund("mina", "10000")
    async with held_up(database, STEPS["posting"], late) as (funding, _):
        turning = asyncio.ensure_future(days.advance(1))
        fenced = "SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
        await eventually(lambda: database.sql("ledger", fenced))
        assert await days.today() == first
    assert (await funding)["effective_date"] == str(first)
    await turning
    assert await days.books.balances(PAID) == ["2.00"]


async def test_payments_flow_through_a_run_and_belong_to_the_new_day(days, database):
    tomorrow = await days.today() + timedelta(1)
    async with held_up(database, STEPS["accruing"], days.advance(1)) as (running, _):
        paid = ok(await days.books.transfer("mina", "omar", "10000"))
        assert (paid["effective_date"], running.done()) == (str(tomorrow), False)
        await days.books.open("noor", product="saver")
        await days.books.fund("noor", "20000")
    await running
    assert await days.books.balances("mina", "noor") == ["1.00", "20000.00"]
    await days.advance(1)
    assert await days.books.balances("mina", "noor") == ["1.00", "20002.00"]


async def test_a_runner_that_wakes_after_its_successor_pays_nothing_twice(days, database):
    tomorrow = await days.today() + timedelta(1)
    async with in_process(database, "ledger", sandbox=True) as replica:
        async with held_up(database, STEPS["posting"], days.advance(1)) as (first, _):
            assert await faults(database) == []
            ((epoch,),) = await database.sql("ledger", "SELECT epoch FROM lease WHERE name = 'day'")
            await expire_lease(database)
            second = asyncio.ensure_future(Days(Books(replica.ledger)).advance_to(tomorrow))
            taken = "SELECT FROM lease WHERE name = 'day' AND epoch > $1"
            await eventually(lambda: database.sql("ledger", taken, epoch))
        assert await first == await second
    assert await days.books.balances(PAID) == ["1.00"]
    assert await faults(database) == []


async def test_the_clock_moves_once_for_an_id_and_history_follows_it(days):
    first = await days.today()
    body = {"id": new_id(), "to": str(first + timedelta(1))}
    answers = await asyncio.gather(*(days.http.post("/v1/day/advance", json=body) for _ in "abc"))
    assert {ok(answer)["finished_through"] for answer in answers} == {str(first)}
    for change, why in (
        ({"to": str(first + timedelta(2))}, "id_conflict"),
        ({"id": new_id(), "to": str(first)}, "invalid_request"),
        ({"id": new_id(), "to": "2999-12-31"}, "invalid_request"),
    ):
        assert refusal(await days.http.post("/v1/day/advance", json=body | change))[1] == why
    ok(await days.books.hold("mina", "5"))
    held = [(await days.books.funds("mina", on=day))[1] for day in (str(first), body["to"])]
    assert held == ["0.00", "5.00"]


async def test_the_day_is_that_of_the_time_zone(database):
    london = Settings(time_zone="Europe/London")
    late = [datetime(2030, 3, day, 23, 30, tzinfo=UTC) for day in (30, 31)]
    assert [day_at(moment, london) for moment in late] == [date(2030, 3, 30), date(2030, 4, 1)]
    # At any hour, one of these has another date than UTC, and is not about to turn.
    zone = "Etc/GMT-14" if datetime.now(UTC).hour >= 11 else "Etc/GMT+12"
    async with in_process(database, "ledger", time_zone=zone) as services:
        days, today = await with_saver(services), str(datetime.now(ZoneInfo(zone)).date())
        assert (await days.entries("mina"))[0]["effective_date"] == today
        query = {"format": "camt053", "from": today, "to": today}
        xml = await days.http.get(f"/v1/accounts/{code('mina')}/statement", params=query)
        assert f"{today}T00:00:00{'+14' if '-' in zone else '-12'}:00<" in xml.text


async def test_verify_names_wrong_totals_and_interest_and_the_totals_are_rebuilt(days, database):
    await days.advance(2)
    async with held_up(database, STEPS["posted"], days.advance(1)) as (running, _):
        assert await faults(database) == []
    await running
    await database.tamper(
        "ledger",
        """
        UPDATE day_total SET net = 7 WHERE heading = 'asset.float.bank.EUR';
        DELETE FROM day_total WHERE heading = 'liability.customer.EUR';
        """,
    )
    found = await faults(database)
    assert len(found) == 4
    assert any("is 7 minor units, but its entries give 1000000" in fault for fault in found)
    await rebuilding.positions(database.target())
    await days.advance(1)
    assert await faults(database) == []
    await database.tamper("ledger", "UPDATE accrual SET posted = posted + 1")
    assert await faults(database) == [
        f"account {code('mina')} should have had 401 minor units of interest, "
        "but its journals give 400",
        "the daily interest of product saver in EUR does not add up to that of its accounts",
    ]

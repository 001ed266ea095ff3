"""No report nets one account, or one case in suspense, against another."""

import random
from collections import Counter
from datetime import date, timedelta

import pytest

from counterfoil.cli import rebuilding
from counterfoil.common.database import open_pool
from counterfoil.ledger.days import suspense
from counterfoil.ledger.history import snapshots
from support.basics import new_id, ok
from support.books import Books, transfer
from support.days import Days, faults
from support.in_process import in_process
from support.migrations import migrate_again

JANUARY = date(date.today().year + 1, 1, 1)  # noqa: DTZ011
SUSPENSE, CARDS = "liability.suspense.EUR", "asset.float.acquirer.EUR"
RESERVE, CAPITAL = "asset.reserve.central.EUR", "equity.capital.EUR"


@pytest.fixture
async def days(database):
    async with in_process(database, "ledger", sandbox=True) as services:
        days = Days(Books(services.ledger))
        await days.begin_on(database, JANUARY)
        await days.books.open("float", "mina", "omar", "zoe", SUSPENSE, CARDS, CAPITAL, floor=None)
        yield days


def day(number):
    return str(JANUARY + timedelta(number))


async def post(days, debit, credit, amount, **more):
    ok(await days.books.transfer(debit, credit, amount, **more))


async def figures(days, name, *fields, **query):
    (item,) = ok(await days.http.get(f"/v1/reports/{name}", params=query))["items"]
    return tuple(item[field] for field in fields)


async def sheet(days, **query):
    *sections, balanced = await figures(
        days, "balance-sheet", "assets", "liabilities", "balanced", **query
    )
    assert balanced
    return {line["heading"]: line["amount"] for section in sections for line in section["lines"]}


async def test_overdrawn_suspense_does_not_lower_what_is_owed(days):
    await post(days, "float", "mina", "500")
    await post(days, SUSPENSE, "float", "100")
    cover = await figures(days, "float-cover", "float", "liabilities", "receivables", "covered")
    assert cover == ("400.00", "500.00", "100.00", False)


async def test_an_overdraft_is_an_asset_and_does_not_lower_the_required_reserve(days):
    await post(days, "float", "mina", "9934.01")
    await post(days, "float", "omar", "20168.43")
    await post(days, "zoe", "float", "3500")
    reserve = await figures(days, "reserve", "deposits", "overdrafts", "required")
    assert reserve == ("30102.44", "3500.00", "4515.37")
    assert await sheet(days) == {
        "asset.float.bank.EUR": "26602.44",
        "asset.overdrawn.customer.EUR": "3500.00",
        "liability.customer.EUR": "30102.44",
    }
    assert await sheet(days, depth=1) == {"asset.EUR": "30102.44", "liability.EUR": "30102.44"}
    await days.advance(1)
    assert await figures(days, "interest-margin", "deposits") == ("30102.44",)


async def test_a_float_below_zero_is_owed_and_an_allowance_is_not(days):
    await days.books.open("asset.allowance.EUR", floor=None)
    await post(days, "float", "mina", "500")
    await post(days, "mina", CARDS, "100")
    await post(days, CAPITAL, "asset.allowance.EUR", "7")
    cover = await figures(days, "float-cover", "float", "liabilities", "float_overdrawn")
    assert cover == ("500.00", "500.00", "100.00")
    assert await sheet(days) == {
        "asset.allowance.EUR": "-7.00",
        "asset.float.bank.EUR": "500.00",
        "liability.customer.EUR": "400.00",
        "liability.overdrawn.float.acquirer.EUR": "100.00",
    }


async def test_a_backdated_debit_overdraws_the_days_before_the_money_came(days, database):
    await post(days, "float", "omar", "500", effective_date=day(-9))
    # Enough entries that the account's earlier history is read from its snapshots.
    small = [transfer("float", "mina", "0.10") for _ in range(1000)]
    ok(await days.http.post("/v1/transfers/batch", json={"transfers": small}))
    ((mina,),) = await database.sql("ledger", "SELECT id FROM account WHERE code ~ 'mina'")
    async with open_pool(database.dsn("ledger"), "ledger") as pool:
        await snapshots.extend(pool, mina)
    assert await figures(days, "reserve", "overdrafts", on=day(-3)) == ("0.00",)
    assert await database.sql("ledger", "SELECT FROM day_balance") == []
    await post(days, "mina", "float", "60", effective_date=day(-5))
    found = [await figures(days, "reserve", "deposits", "overdrafts", on=day(n)) for n in (-3, 0)]
    assert found == [("500.00", "60.00"), ("540.00", "0.00")]


async def test_overdrafts_are_exact_on_every_day_whatever_order_entries_come_in(days, database):
    chance, names, moved = random.Random(3), [f"c{n}" for n in range(40)], Counter()
    await days.books.open(*names, floor=None)
    await post(days, "float", CAPITAL, "1", effective_date=day(-9))
    for today in range(3):
        for _ in range(6):
            batch = []
            for name in chance.choices(names, k=15):
                units = chance.choice([-3, -1, 2, 4, 5, 6])
                when = today + chance.choice([0, 0, 0, 0, -1, -4, 3])
                ends = ("float", name) if units > 0 else (name, "float")
                batch.append(transfer(*ends, str(abs(units)), effective_date=day(when)))
                moved[name, when] += units
            ok(await days.http.post("/v1/transfers/batch", json={"transfers": batch}))
            await figures(days, "reserve")
        await days.advance(1)
    for rebuilt in (False, True):
        if rebuilt:
            await rebuilding.positions(database.target())
        for last in range(-5, 7):
            ends = [sum(moved[name, when] for when in range(-4, last + 1)) for name in names]
            expected = sum(max(end, 0) for end in ends), sum(max(-end, 0) for end in ends)
            found = await figures(days, "reserve", "deposits", "overdrafts", on=day(last))
            assert found == tuple(f"{units}.00" for units in expected)
        assert await faults(database) == []
    await database.tamper("ledger", "UPDATE day_total SET overdrawn = overdrawn + 1")
    assert "the daily overdraft of" in (await faults(database))[0]


async def test_one_case_in_suspense_is_not_netted_against_another(days, database, monkeypatch):
    monkeypatch.setattr(suspense, "_AT_ONCE", 2)
    waiting, unpaid, sent_back = new_id(), new_id(), new_id()

    async def owed(**query):
        return await figures(days, "float-cover", "liabilities", "receivables", "covered", **query)

    await post(days, "float", SUSPENSE, "30", operation_id=sent_back, effective_date=day(-3))
    await post(days, SUSPENSE, "float", "100", operation_id=unpaid)
    await post(days, SUSPENSE, "float", "30", operation_id=new_id(), kind="refund")
    assert await owed() == ("100.00", "100.00", False)  # The float is overdrawn.
    await post(days, "float", SUSPENSE, "100", operation_id=waiting, effective_date=day(-2))
    assert await days.books.balances("float", SUSPENSE) == ["0.00", "0.00"]
    assert await owed() == ("100.00", "100.00", False)
    assert await owed(on=day(-1)) == ("130.00", "0.00", True)
    await rebuilding.positions(database.target())
    assert await owed() == ("100.00", "100.00", False)
    # A manual journal names no case, and writes off the unpaid one.
    await post(days, CAPITAL, SUSPENSE, "100")
    assert await owed() == ("100.00", "0.00", False)
    await post(days, "float", CAPITAL, "100")
    await post(days, SUSPENSE, "mina", "100")
    assert await owed() == ("100.00", "0.00", True)
    assert await faults(database) == []


async def open_reserve(days):
    """A day pays 0.01% on what exceeds 15% of the deposits."""
    await days.product("base", "reserve", "0.0365", "daily")
    await days.books.open(RESERVE, product="base")
    await post(days, "float", "mina", "10000")
    await post(days, "zoe", "float", "4000")
    await post(days, RESERVE, "float", "2500")


async def test_the_reserve_earns_only_on_what_exceeds_the_gross_requirement(days):
    await open_reserve(days)
    await days.advance(1)
    assert await days.books.balances(RESERVE) == ["2500.10"]


async def test_an_upgrade_shows_old_books_gross_and_leaves_past_reserve_interest(days, database):
    await open_reserve(days)
    await database.sql("ledger", "UPDATE business_day SET nets_overdrafts = true")
    await days.advance(1)
    assert await days.books.balances(RESERVE) == ["2500.16"]
    await migrate_again(
        database,
        "ledger",
        "0017_gross_totals.sql",
        """
        DROP TABLE day_balance, suspense_entry;
        ALTER TABLE day_total DROP overdrawn;
        ALTER TABLE folded DROP latest_day;
        ALTER TABLE business_day DROP nets_overdrafts;
        """,
    )
    assert await figures(days, "reserve", "required", on=day(0)) == ("1500.00",)
    await days.advance(1)
    assert [entry["amount"] for entry in await days.entries(RESERVE)] == ["2500.00", "0.16", "0.10"]
    assert await faults(database) == []

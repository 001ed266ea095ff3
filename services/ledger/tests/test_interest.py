import asyncio
from datetime import date, timedelta
from fractions import Fraction

import pytest

from support.basics import every_item, new_id, ok, refusal
from support.books import Books, code
from support.days import Days, faults
from support.in_process import in_process

LOAN, RESERVE = "asset.loan.omar.EUR", "asset.reserve.central.EUR"
JANUARY = date(date.today().year + 1, 1, 1)  # noqa: DTZ011


@pytest.fixture
async def days(database):
    async with in_process(database, "ledger", sandbox=True) as services:
        days = Days(Books(services.ledger))
        await days.books.open("float", floor=None)
        await days.begin_on(database, JANUARY)
        yield days


async def saver(days, amount, rate="0.015", cycle="monthly", name="mina", **more):
    await days.product(f"for_{name}", "deposit", rate, cycle, **more)
    await days.books.open(name, product=f"for_{name}")
    await days.books.fund(name, amount)


@pytest.mark.parametrize(
    ("amount", "balance", "carried"),
    [("10000", "10012.73", Fraction(71, 7300)), ("100", "100.12", Fraction(27, 3650))],
)
async def test_a_months_interest_is_posted_as_the_next_begins(days, amount, balance, carried):
    await saver(days, amount)
    await days.advance(30)
    assert await days.books.balances("mina") == [f"{amount}.00"]
    assert (await days.advance(1))["date"] == f"{JANUARY.year}-02-01"
    assert await days.books.balances("mina") == [balance]
    assert Fraction((await days.accrual("mina"))["accrued_exactly"]) == carried
    last = (await days.entries("mina"))[-1]
    assert (last["kind"], last["effective_date"]) == ("interest", f"{JANUARY.year}-01-31")
    assert refusal(await days.books.reverse(last["journal"])) == (422, "not_owner")


async def test_a_day_that_is_started_twice_pays_once(days, database):
    await saver(days, "10000", "0.0365")
    async with in_process(database, "ledger", sandbox=True) as replica:
        doors = days, Days(Books(replica.ledger))
        for passed in range(1, 32):
            await asyncio.gather(*(door.advance_to(JANUARY + timedelta(passed)) for door in doors))
    assert await days.books.balances("mina", "expense.interest.deposit.EUR") == [
        "10031.00",
        "31.00",
    ]


async def test_a_loan_counts_360_days_and_follows_its_dated_rates(days):
    await days.product("mortgage", "loan", "0.036", "monthly", day_count="actual/360")
    await days.books.open(LOAN, product="mortgage")
    ok(await days.books.transfer(LOAN, "float", "10000"))
    ok(await days.rate("mortgage", "0.072", JANUARY + timedelta(10)))
    await days.advance(20)
    assert (await days.accrual(LOAN))["accrued"] == "30.00"
    assert refusal(await days.rate("mortgage", "0.5", JANUARY + timedelta(19))) == (
        422,
        "day_ended",
    )
    assert ok(await days.rate("mortgage", "0"))["annual_rate"] == "0"
    await days.advance(11)
    assert await days.books.balances(LOAN, "revenue.interest.loan.EUR") == ["10030.00", "30.00"]


@pytest.mark.parametrize("cycle", ["daily", "monthly", "annual"])
async def test_a_backdated_entry_leaves_the_account_as_if_it_had_come_on_time(days, cycle):
    for name in ("mina", "omar"):
        await saver(days, "5000", "0.2", cycle, name)
    fifth, later = str(JANUARY + timedelta(4)), str(JANUARY + timedelta(45))
    ok(await days.books.transfer("float", "mina", "7000", effective_date=fifth))
    await days.advance(65)
    ok(await days.books.transfer("float", "omar", "7000", effective_date=fifth))
    await days.advance(1)
    for name in ("omar", "mina"):
        ok(await days.books.transfer(name, "float", "3000", effective_date=later))
    await days.advance(1)
    mina, omar = await days.accrual("mina"), await days.accrual("omar")
    assert (mina["posted"], mina["accrued_exactly"]) == (omar["posted"], omar["accrued_exactly"])
    adjustments = [e for e in await days.entries("omar") if e["kind"] == "interest_adjustment"]
    assert [e["direction"] for e in adjustments] == (
        [] if cycle == "annual" else ["credit", "debit"]
    )


async def test_an_overdraft_earns_nothing(days):
    await days.product("saver", "deposit", "0.365", "daily")
    await days.books.open("mina", product="saver", floor="-500")
    ok(await days.books.transfer("mina", "float", "500"))
    await days.advance(3)
    await days.books.fund("mina", "1500")
    await days.advance(1)
    assert await days.books.balances("mina") == ["1001.00"]


async def test_a_frozen_account_gets_its_interest_with_a_later_cycle(days):
    await saver(days, "10000", "0.0365", "daily")
    ok(await days.books.control("freeze", "mina"))
    await days.advance(3)
    assert [(await days.accrual("mina"))[part] for part in ("posted", "accrued")] == [
        "0.00",
        "3.00",
    ]
    ok(await days.books.control("unfreeze", "mina"))
    await days.advance(1)
    assert await days.books.balances("mina") == ["10004.00"]


async def test_the_reserve_earns_on_its_excess_alone(days):
    await days.product("base", "reserve", "0.0365", "daily")
    await days.books.open("mina", RESERVE)
    path = f"/v1/accounts/{RESERVE}/interest"
    assert (await days.books.http.post(path, json={"product": "base"})).status_code == 201
    assert (await days.books.http.post(path, json={"product": "base"})).status_code == 200
    await days.books.fund("mina", "100000")
    ok(await days.books.transfer(RESERVE, "float", "25000"))
    await days.advance(1)
    assert await days.books.balances(RESERVE) == ["25001.00"]
    ok(await days.books.transfer("float", "mina", "100000", effective_date=str(JANUARY)))
    await days.advance(1)
    assert await days.books.balances(RESERVE, "revenue.interest.reserve.EUR") == [
        "25000.00",
        "0.00",
    ]


async def test_an_account_gets_only_a_product_that_fits_it(days):
    await days.product("saver", "deposit", "0.01", "daily")
    await days.product("base", "reserve", "0.01", "daily")
    wanted = [
        (code("mina"), "none", "unknown_product"),
        (LOAN, "saver", "wrong_product"),
        (code("mina"), "base", "wrong_product"),
        (LOAN, "base", "wrong_product"),
        (RESERVE, "base", None),
        ("asset.reserve.other.EUR", "base", "wrong_product"),
        (code("mina"), "saver", None),
        (code("mina"), None, "id_conflict"),
    ]
    batch = {"accounts": [{"code": code, "product": product} for code, product, _ in wanted]}
    results = ok(await days.books.http.post("/v1/accounts/batch", json=batch))["results"]
    assert [result["code"] for result in results] == [why for _, _, why in wanted]


async def test_a_product_is_made_once(days):
    id = new_id()
    made = await days.product("saver", "deposit", "0.010", "daily", id=id)
    assert await days.product("saver", "deposit", "0.01", "daily", id=id) == made
    body = {"code": "saver", "kind": "loan", "annual_rate": "0.01", "cycle": "daily"}
    for each in (id, new_id()):
        again = await days.books.http.post("/v1/products", json=body | {"id": each})
        assert refusal(again) == (409, "id_conflict")
    other = await days.product("other", "loan", "0.1", "annual")
    assert await every_item(days.books.http, "/v1/products", limit=1) == [other, made]


async def test_a_closed_account_accrues_no_more(days, database):
    await saver(days, "10001", "0.0365")
    await days.product("base", "reserve", "0.0365", "daily")
    await days.books.open(RESERVE, product="base")
    await days.books.open("omar")
    await days.advance(1)
    ok(await days.books.transfer("mina", "float", "10001", effective_date="2999-01-01"))
    for name in ("mina", "omar", RESERVE):
        ok(await days.books.control("close", name, pay_to=code("float")))
    await days.advance(3)
    accrual = await days.accrual("mina")
    assert (accrual["posted"], accrual["accrued_exactly"]) == ("1.00", "0")
    await days.books.open("asset.reserve.next.EUR", product="base")
    late = await days.http.post(
        f"/v1/accounts/{code('omar')}/interest", json={"product": "for_mina"}
    )
    assert refusal(late) == (422, "account_closed")
    assert await faults(database) == []


async def test_a_refund_of_interest_that_a_floor_refuses_stays_owed(days):
    await days.product("loan", "loan", "0.0365", "daily")
    await days.books.open(LOAN, product="loan")
    ok(await days.books.transfer(LOAN, "float", "10000"))
    await days.advance(2)
    ok(await days.books.transfer("float", LOAN, "10002", effective_date=str(JANUARY)))
    await days.advance(1)
    assert (await days.accrual(LOAN))["accrued"] == "-2.00"
    assert refusal(await days.books.control("close", LOAN)) == (422, "account_not_empty")
    ok(await days.books.control("floor", LOAN, floor="-2"))
    await days.advance(1)
    assert await days.books.balances(LOAN, "revenue.interest.loan.EUR") == ["-2.00", "0.00"]

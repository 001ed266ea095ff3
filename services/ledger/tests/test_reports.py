"""Each report against sums that the test makes for itself from the journals."""

import csv
import io
import random
from collections import Counter
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction

import pytest

from counterfoil.ledger import upkeep
from counterfoil.ledger.reports import reader
from support.basics import eventually, every_item, ok, refusal
from support.books import Books, code, journal, transfer
from support.days import Days
from support.in_process import in_process

JANUARY = date(date.today().year + 1, 1, 1)  # noqa: DTZ011
LOAN, RESERVE = "asset.loan.omar.EUR", "asset.reserve.central.EUR"
# Each account, and the heading that it is reported under.
CHART = {
    "asset.float.bank": "asset.float.bank",
    "asset.float.card": "asset.float.card",
    "asset.loan.a": "asset.loan",
    "asset.loan.b": "asset.loan",
    "liability.customer.a": "liability.customer",
    "liability.customer.b": "liability.customer",
    "liability.suspense": "liability.suspense",
    "equity.capital": "equity.capital",
    "equity.fx_position": "equity.fx_position",
    "revenue.fees.fx": "revenue.fees.fx",
    "expense.rent": "expense.rent",
}
DECIMALS = {"EUR": 2, "JPY": 0, "KWD": 3}


@pytest.fixture
async def days(database):
    async with in_process(database, "ledger", sandbox=True) as services:
        days = Days(Books(services.ledger))
        await days.begin_on(database, JANUARY)
        yield days


async def report(days, name, **query):
    return ok(await days.http.get(f"/v1/reports/{name}", params=query))


async def only(days, name, **query):
    (item,) = (await report(days, name, **query))["items"]
    return item


async def sheet(days, name, **query):
    response = await days.http.get(f"/v1/reports/{name}", params=query | {"format": "csv"})
    assert response.headers["content-type"].startswith("text/csv"), response.text
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def lines(section):
    return {(line["heading"], line["basis"]): line["amount"] for line in section["lines"]}


def net_debits(journals, currency, last, first=date.min):
    net = Counter()
    for each in journals:
        if first <= date.fromisoformat(each["effective_date"]) <= last:
            for entry in each["entries"]:
                name, _, its = entry["account"].rpartition(".")
                sign = 1 if entry["direction"] == "debit" else -1
                net[f"{CHART[name]}.{its}"] += sign * Fraction(entry["amount"]) * (its == currency)
    return {heading: units for heading, units in net.items() if units}


def overdrawn(journals, currency, last):
    """By heading, the sum of its accounts' balances that are on the wrong side."""
    found = Counter()
    for name, heading in CHART.items():
        its = [
            each | {"entries": [e for e in each["entries"] if e["account"] == f"{name}.{currency}"]}
            for each in journals
        ]
        sign = {"liability": 1, "asset": -1}.get(name.partition(".")[0], 0)
        found[f"{heading}.{currency}"] += max(sign * under(net_debits(its, currency, last), ""), 0)
    return found


def under(net, *prefixes):
    return sum(units for heading, units in net.items() if heading.startswith(prefixes))


def some_journal(chance):
    entries = []
    for currency in chance.sample(list(DECIMALS), chance.randint(1, 3)):
        amount = Decimal(f"{chance.randrange(1, 10 ** chance.choice([3, 30]))}")
        written = f"{Decimal((0, amount.as_tuple().digits, -DECIMALS[currency])):f}"
        for side, name in zip(("debit", "credit"), chance.sample(list(CHART), 2), strict=True):
            entries.append({"account": f"{name}.{currency}", "direction": side, "amount": written})
    day = JANUARY + timedelta(chance.randint(-20, 20))
    return journal() | {"entries": entries, "effective_date": str(day)}


async def check_against(days, journals, day, currency):
    net, asked = net_debits(journals, currency, day), {"on": str(day), "currency": currency}
    trial = await only(days, "trial-balance", **asked)
    found = {x["heading"]: Fraction(x["debit"]) - Fraction(x["credit"]) for x in trial["lines"]}
    assert {heading: units for heading, units in found.items() if units} == net
    wrong = overdrawn(journals, currency, day)
    for line in trial["lines"]:
        if line["heading"].startswith(("asset", "liability")):
            side = "credit" if line["heading"].startswith("asset") else "debit"
            assert Fraction(line[side]) == wrong[line["heading"]]
    assert Fraction(trial["debits"]) == sum(Fraction(x["debit"]) for x in trial["lines"])
    rows = await sheet(days, "trial-balance", **asked)
    assert [(r["heading"], r["debit"], r["credit"]) for r in rows] == [
        *((x["heading"], x["debit"], x["credit"]) for x in trial["lines"]),
        ("total", trial["debits"], trial["credits"]),
    ]

    position = await only(days, "balance-sheet", **asked)
    assert [Fraction(position[part]["total"]) for part in ("assets", "liabilities", "equity")] == [
        under(net, "asset") + wrong.total(),
        -under(net, "liability") + wrong.total(),
        under(net, "asset", "liability"),
    ]
    earnings = lines(position["equity"])["earnings to date", "posted"]
    assert Fraction(earnings) == -under(net, "revenue", "expense")
    assert position["balanced"] and trial["balanced"]

    first = day - timedelta(9)
    moved, span = net_debits(journals, currency, day, first), {"from": str(first), "to": str(day)}
    profit = await only(days, "profit-and-loss", currency=currency, **span)
    assert Fraction(profit["expenses"]["total"]) == under(moved, "expense")
    assert Fraction(profit["profit"]) == -under(moved, "revenue", "expense")

    cover = await only(days, "float-cover", **asked)
    assert Fraction(cover["float_surplus"]) == (
        under(net, "asset.float", "liability") - under(wrong, "liability", "asset.loan")
    )
    exposure = await only(days, "fx-exposure", **asked)
    assert Fraction(exposure["position"]) == -under(net, "equity.fx_position")
    assert Fraction(exposure["net_assets"]) == under(net, "asset", "liability")


async def test_reports_agree_with_a_sum_of_backdated_and_future_journals_in_any_currency(days):
    await days.books.open(*(f"{n}.{c}" for n in CHART for c in DECIMALS if "." in n), floor=None)
    chance, journals = random.Random(5), []
    # The second lot lands on days that have been folded and reported already.
    for _ in range(2):
        more = [some_journal(chance) for _ in range(150)]
        results = ok(await days.http.post("/v1/journals/batch", json={"journals": more}))["results"]
        assert {result["status"] for result in results} == {"posted"}
        journals += more
        for ahead, currency in zip((-8, 0, 20), chance.sample(list(DECIMALS), 3), strict=True):
            await check_against(days, journals, JANUARY + timedelta(ahead), currency)
        await days.advance(1)
    today = await report(days, "trial-balance", depth=1)
    assert today["last_day"] == str(JANUARY + timedelta(2))
    assert [item["currency"] for item in today["items"]] == list(DECIMALS)
    assert [line["heading"] for line in today["items"][1]["lines"]] == [
        f"{type}.JPY" for type in ("asset", "equity", "expense", "liability", "revenue")
    ]
    assert (await report(days, "balance-sheet", on="1999-01-01"))["items"] == []


async def test_accrued_interest_the_reserve_and_the_margin_of_a_small_bank(days):
    books = days.books
    await days.product("saver", "deposit", "0.0365", "monthly")
    await days.product("mortgage", "loan", "0.146", "monthly")
    await days.product("base", "reserve", "0.073", "monthly")
    await books.open("float")
    for name, product in (("mina", "saver"), (LOAN, "mortgage"), (RESERVE, "base")):
        await books.open(name, product=product)
    await books.fund("mina", "10000")
    ok(await books.transfer(LOAN, "float", "5000"))
    ok(await books.transfer(RESERVE, "float", "2500"))
    await days.advance(32)
    # A day pays 1.00 on the deposit, and earns 2.00 on the loan and 0.20 on the excess reserve.
    tenth, last = (str(JANUARY + timedelta(n)) for n in (9, 30))

    position = await only(days, "balance-sheet", on=tenth)
    assert lines(position["liabilities"]) == {
        ("liability.accrued_interest.deposit.EUR", "accrued"): "10.00",
        ("liability.customer.EUR", "posted"): "10000.00",
    }
    assert lines(position["equity"])["earnings to date", "accrued"] == "12.00"
    assert (position["assets"]["total"], position["balanced"]) == ("10022.00", True)
    posted = await only(days, "balance-sheet", on=tenth, accrued=False)
    assert posted["assets"]["total"] == "10000.00"
    assert {r["basis"] for r in await sheet(days, "trial-balance", on=last)} == {"posted", ""}

    # The month's posting replaces what was accrued, so these 21 days show 21 days' interest.
    span = {"from": str(JANUARY + timedelta(10)), "to": last}
    rows = await sheet(days, "profit-and-loss", **span)
    assert [(r["basis"], r["amount"]) for r in rows if r["section"] == "expenses"] == [
        ("posted", "31.00"),
        ("accrued", "-10.00"),
        ("", "21.00"),
    ]
    # A cent short of 21 times 1.20: the last day's deposits, with interest, require more reserve.
    assert (rows[-1]["from"], rows[-1]["amount"]) == (span["from"], "25.19")

    assert await only(days, "reserve", on=tenth) == {
        "currency": "EUR",
        "deposits": "10000.00",
        "ratio": "0.15",
        "required": "1500.00",
        "held": "2500.00",
        "excess": "1000.00",
        "met": True,
        "accrued_interest": "2.00",
        "overdrafts": "0.00",
    }
    (cover,) = await sheet(days, "float-cover", on=tenth)
    assert (cover["float_cover"], cover["covered"], cover["accrued_interest"]) == (
        *("0.2500", "false", "10.00"),
    )
    assert (await only(days, "fx-exposure", on=tenth))["net_assets"] == "12.00"

    margins = (await report(days, "interest-margin"))["items"]
    assert [m["day"] for m in margins] == [str(JANUARY + timedelta(n)) for n in range(32)]
    assert (margins[9]["net_interest"], margins[9]["margin"]) == ("1.20000000", "0.043800")
    # February's first day, on the balances that January's interest left.
    deposits, loan, held = map(Fraction, await books.balances("mina", LOAN, RESERVE))
    yearly = (
        loan * Fraction("0.146")
        + (held - deposits * Fraction("0.15")) * Fraction("0.073")
        - deposits * Fraction("0.0365")
    )
    assert Fraction(margins[31]["margin_exactly"]) == yearly / deposits
    (row,) = await sheet(days, "interest-margin", **{"from": tenth, "to": tenth})
    assert row | {"margin_exactly": "219/5000"} == margins[9]

    # A deposit that is backdated by two days costs their interest on the day that it is found.
    day = str(JANUARY + timedelta(30))
    ok(await books.transfer("float", "mina", "10000", effective_date=day))
    await days.advance(1)
    assert Fraction((await report(days, "interest-margin"))["items"][-1]["restated"]) < -2
    accrued = lines((await only(days, "balance-sheet"))["liabilities"])
    assert (
        accrued["liability.accrued_interest.deposit.EUR", "accrued"]
        == ((await days.accrual("mina"))["accrued"])
    )
    assert len(await every_item(days.http, "/v1/journals", account=code("mina"))) == 4


async def test_a_report_that_cannot_be_made_says_why(days, monkeypatch):
    await days.books.open("float", "mina")
    await days.books.fund("mina", "0.01")
    reserve = await only(days, "reserve")
    assert (reserve["excess"], reserve["met"]) == ("-0.01", False)
    await days.product("base", "reserve", "0.01", "daily")
    await days.books.open("asset.central_bank.EUR", product="base")
    ok(await days.books.transfer("asset.central_bank.EUR", "float", "0.01"))
    assert (await only(days, "reserve"))["met"]
    monkeypatch.setattr(reader, "MAX_LINES", 1)
    for path, expected in {
        "trial-balance": (413, "too_large"),
        "reserve?currency=ZZZ": (422, "unknown_asset"),
        "profit-and-loss?from=2020-02-01&to=2020-01-01": (422, "invalid_request"),
        "balance-sheet?on=31/01/2020": (422, "invalid_request"),
    }.items():
        assert refusal(await days.http.get(f"/v1/reports/{path}")) == expected


async def test_journals_are_folded_unasked_even_in_a_burst_that_never_ends(database, monkeypatch):
    monkeypatch.setattr(upkeep, "_BURST_A_SECOND", 0.001)
    monkeypatch.setattr(upkeep, "_LULL_SECONDS", 3600)
    monkeypatch.setattr(upkeep, "_PATIENCE_SECONDS", 0.5)
    async with in_process(database, "ledger") as services:
        books = Books(services.ledger)
        await books.open("float", "mina")
        transfers = [transfer("float", "mina", "1") for _ in range(600)]
        ok(await books.http.post("/v1/transfers/batch", json={"transfers": transfers}))
        folded = "SELECT FROM day_total WHERE heading = 'asset.float.bank.EUR' AND net = 60000"
        await eventually(lambda: database.sql("ledger", folded))

import asyncio
from fractions import Fraction

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from counterfoil.common.errors import Problem, attempt
from counterfoil.payments.quotes import pricing
from counterfoil.payments.quotes.model import Corridor, FeeRule
from support.basics import eventually, every_item, new_id, ok, refusal
from support.books import Books
from support.in_process import in_process
from support.paying import Paying, soon

FEE = "revenue.fee.corridor.EUR"


@pytest.fixture
async def paying(bank):
    await bank.books.open("omar.KES")
    await bank.books.fund("mina", "100")
    return Paying(bank)


async def to_kenya(paying, *fees, rate="139.80", **corridor):
    await paying.corridor("EUR", "KES", *fees, **corridor)
    ok(await paying.rate("EUR", "KES", rate))


async def test_a_residual_goes_to_rounding_and_its_fraction_is_kept(bank, paying):
    await paying.corridor("EUR", "EUR", {"account": FEE, "percent": "1.5"})
    quote = ok(await paying.quote("mina", "33.33", destination="omar"))
    paid = ok(await paying.execute(quote))
    balances = await bank.books.balances("omar", FEE, "revenue.rounding.EUR", "mina")
    assert balances == ["32.83", "0.49", "0.01", "66.67"]
    journal = ok(await bank.ledger.get(f"/v1/journals/{paid['journals'][0]}"))
    assert journal["metadata"] == {"remainders": "fee.1=199/200 net=1/200"}
    await paying.audit()


async def test_a_conversion_changes_scale_and_rounds_once(bank, paying):
    ok(await bank.ledger.post("/v1/assets", json={"code": "GEM", "decimals": 6}))
    await bank.books.open("float.GEM", "mina.GEM")
    await bank.books.fund("mina.GEM", "1")

    async def known():
        return (await paying.rate("GEM", "EUR", "1000")).is_success

    await eventually(known)
    await paying.corridor("GEM", "EUR")
    ok(await paying.execute(ok(await paying.quote("mina.GEM", "0.123456", destination="omar"))))
    positions = "equity.fx_position.GEM", "equity.fx_position.EUR"
    assert await bank.books.balances("omar", *positions) == ["123.45", "0.123456", "-123.45"]


async def test_a_currency_cannot_be_converted_into_itself(paying):
    assert refusal(await paying.rate("USD", "USD", "0.5")) == (422, "same_currency")


async def test_a_quote_holds_the_funds_and_keeps_its_price(bank, paying):
    await paying.corridor("EUR", "KES", {"account": FEE, "fixed": "1", "percent": "2"})
    ok(await paying.rate("EUR", "KES", "140", spread_percent="0.5"))
    id = new_id()
    quote = ok(await paying.quote("mina", "80", destination="omar.KES", id=id))
    assert (quote["status"], quote["price"]["rate"]) == ("open", "139.3")
    assert await bank.books.funds("mina") == ("100.00", "80.00", "20.00")
    assert (await paying.pay("mina", "omar", "30"))["code"] == "insufficient_funds"
    second = ok(await paying.quote("mina", "80", destination="omar.KES"))
    assert (second["status"], second["code"]) == ("refused", "insufficient_funds")
    assert refusal(await paying.execute(second)) == (422, "quote_ended")

    ok(await paying.rate("EUR", "KES", "130"))
    assert ok(await paying.quote("mina", "80.00", destination="omar.KES", id=id)) == quote
    conflict = await paying.quote("mina", "81", destination="omar.KES", id=id)
    assert refusal(conflict) == (409, "id_conflict")
    assert ok(await paying.execute(quote))["status"] == "completed"
    assert await bank.books.balances("mina", FEE, "omar.KES") == ["20.00", "2.60", "10781.82"]


async def test_a_quote_pays_once(bank, paying):
    await to_kenya(paying)
    quote = ok(await paying.quote("mina", "10", destination="omar.KES", wait=False))
    ids = [new_id(), new_id()] * 3
    answers = await asyncio.gather(*(paying.execute(quote, id=id) for id in ids))
    assert sorted(answer.status_code for answer in answers) == [200, 200, 201, 422, 422, 422]
    assert await bank.books.funds("mina") == ("90.00", "0.00", "90.00")
    release = await paying.post(f"quotes/{quote['id']}/release", id=None)
    assert refusal(release) == (422, "quote_ended")


async def test_a_batch_pays_each_of_its_quotes_once(bank, paying):
    await to_kenya(paying)
    quotes = [ok(await paying.quote("mina", n, destination="omar.KES")) for n in ("1", "2", "4")]
    ok(await paying.post(f"quotes/{quotes[2]['id']}/release", id=None))
    items = [{"id": new_id(), "quote": quotes[n]["id"]} for n in (1, 0, 1, 2)]
    results = ok(await paying.post("payments/batch", id=None, payments=items))["results"]
    assert [r.get("code") for r in results] == [None, None, "quote_ended", "quote_ended"]
    read = [ok(await paying.http.get(f"/v1/quotes/{quote['id']}")) for quote in quotes]
    assert [quote["payment"] for quote in read] == [items[1]["id"], items[0]["id"], None]
    await eventually(lambda: has_funds(bank, ("97.00", "0.00", "97.00")))


async def has_funds(bank, funds):
    return await bank.books.funds("mina") == funds


async def test_expiry_and_release_free_the_funds(bank, paying):
    await to_kenya(paying, quote_seconds=1)
    brief = ok(await paying.quote("mina", "60", destination="omar.KES"))
    await to_kenya(paying)
    released = ok(await paying.quote("mina", "40", destination="omar.KES"))
    assert (
        ok(await paying.post(f"quotes/{released['id']}/release", id=None))["status"] == "released"
    )

    async def free():
        return await bank.books.funds("mina") == ("100.00", "0.00", "100.00")

    await eventually(free)
    assert ok(await bank.payments.get(f"/v1/quotes/{brief['id']}"))["status"] == "expired"
    assert refusal(await paying.execute(brief)) == (422, "quote_expired")
    assert refusal(await paying.execute(released)) == (422, "quote_ended")


async def test_a_quoted_payment_that_fails_frees_its_hold(bank, paying):
    await to_kenya(paying)
    failed = ok(await paying.execute(ok(await paying.quote("mina", "9", destination="ghost.KES"))))
    assert (failed["status"], failed["code"]) == ("failed", "unknown_account")

    async def free():
        return await bank.books.funds("mina") == ("100.00", "0.00", "100.00")

    await eventually(free)


async def test_a_quote_that_is_used_before_its_hold_is_refused_fails_plainly(database):
    async with in_process(database, "ledger", "payments") as bank:
        paying = Paying(bank)
        await Books(bank.ledger).open("mina", "omar")
        await paying.corridor("EUR", "EUR")
        quote = ok(await paying.quote("mina", "9", destination="omar", wait=False))
        payment = ok(await paying.execute(quote, wait=False))
        await bank.start("outbox-relay")
        assert (await paying.until(payment, "failed"))["code"] == "quote_ended"


async def test_no_quote_is_given_on_missing_or_stale_terms(paying):
    async def refused(amount="10"):
        return refusal(await paying.quote("mina", amount, destination="omar.KES"))[1]

    assert await refused() == "no_corridor"
    await paying.corridor("EUR", "KES", {"account": FEE, "fixed": "5"})
    assert await refused() == "no_rate"
    ok(await paying.rate("EUR", "KES", "140", valid_until=soon(seconds=-1)))
    assert await refused() == "stale_rate"
    rate = ok(await paying.rate("EUR", "KES", "140", valid_until=soon(seconds=100)))
    assert [await refused("5"), await refused("4")] == ["amount_too_small"] * 2
    quote = ok(await paying.quote("mina", "10", destination="omar.KES"))
    assert quote["expires_at"] == rate["valid_until"]
    await paying.corridor("EUR", "KES", enabled=False)
    assert await refused() == "no_corridor"


async def test_the_newest_terms_are_listed(paying):
    for source, rate in [("EUR", "1"), ("GBP", "2"), ("EUR", "3"), ("USD", "4")]:
        ok(await paying.rate(source, "KES", rate, confirm=True))
    id = new_id()
    corridor = await paying.corridor("EUR", "KES", id=id)
    assert await paying.corridor("EUR", "KES", id=id) == corridor
    assert refusal(await paying.rate("EUR", "KES", "5", id=id)) == (409, "id_conflict")
    rates = await every_item(paying.http, "/v1/rates", limit=2)
    assert [rate["rate"] for rate in rates] == ["3", "2", "4"]
    assert await every_item(paying.http, "/v1/corridors") == [corridor]


@pytest.mark.parametrize("account", ["revenue.fee.x.KES", "liability.customer.omar.EUR"])
async def test_a_fee_goes_to_revenue_in_the_source_currency(paying, account):
    pair = {"source_currency": "EUR", "destination_currency": "KES"}
    answer = await paying.post("corridors", **pair, fees=[{"account": account, "fixed": "1"}])
    assert refusal(answer) == (422, "invalid_request")


def decimal(most, places):
    return st.decimals(0, most, places=places).map(lambda value: f"{value:f}")


@given(
    units=st.integers(1, 10**30),
    fees=st.lists(st.tuples(decimal(9, 2), decimal(30, 6)), max_size=3),
    rate=decimal(10**6, 12),
    places=st.integers(0, 18),
)
def test_the_parts_of_a_price_add_up_to_the_amount(units, fees, rate, places):
    rules = [FeeRule(FEE, *fee) for fee in fees]
    corridor = Corridor(new_id(), "EUR", "GEM", None, rules, 1, True, "", None)
    price = attempt(pricing.price, units, corridor, rate, {"EUR": 2, "GEM": places})
    assume(not isinstance(price, Problem))
    parts = [price.net, price.rounding, *(fee.amount for fee in price.fees)]
    assert sum(map(Fraction, parts)) * 100 == units == Fraction(price.total) * 100
    dropped = {part: Fraction(rest) for part, rest in price.remainders.items()}
    lost = dropped.pop("conversion", 0)
    assert sum(dropped.values()) == Fraction(price.rounding) * 100
    assert 0 <= lost < 1
    exact = Fraction(price.net) * Fraction(rate)
    assert Fraction(price.delivered) + lost / Fraction(10**places) == exact


@pytest.mark.parametrize(("cents", "yen"), [(150, "1"), (200, "2"), (299, "2")])
def test_a_conversion_rounds_down(cents, yen):
    corridor = Corridor(new_id(), "EUR", "JPY", None, [], 1, True, "", None)
    assert pricing.price(cents, corridor, "1", {"EUR": 2, "JPY": 0}).delivered == yen

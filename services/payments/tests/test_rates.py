"""Which exchange rates may be set and quoted, and why no round trip gains."""

import asyncio
from datetime import UTC, datetime
from decimal import Decimal
from fractions import Fraction
from itertools import permutations
from math import prod

import pytest
from hypothesis import given
from hypothesis import strategies as st

from counterfoil.common.ids import fingerprint
from counterfoil.payments.quotes import cycles, rate_rules
from counterfoil.payments.quotes.model import Rate
from support.basics import eventually, every_item, new_id, ok, refusal
from support.in_process import in_process
from support.paying import Paying, soon

GAIN, UNCONFIRMED = (422, "round_trip_gain"), (422, "unconfirmed_rate")


@pytest.fixture
async def paying(bank):
    await bank.books.open("float.JPY", "mina.JPY", "mina.GBP")
    await bank.books.fund("mina", "100")
    return Paying(bank)


async def convert(paying, source, amount, destination):
    quote = await paying.quote(source, amount, destination=destination)
    return ok(await paying.execute(quote.json())) if quote.is_success else refusal(quote)[1]


async def test_tiny_conversions_never_gain(bank, paying):
    await bank.books.fund("mina.JPY", "20")
    for source, destination, rate in (("EUR", "JPY", "160"), ("JPY", "EUR", "0.00625")):
        await paying.corridor(source, destination)
        ok(await paying.rate(source, destination, rate, spread_percent="2"))
    assert await convert(paying, "mina.JPY", "1", "omar") == "amount_too_small"
    for _ in range(10):
        await convert(paying, "mina.JPY", "2", "omar")
    for _ in range(10):
        back = await convert(paying, "omar", "0.01", "mina.JPY")
    assert back["price"]["remainders"] == {"conversion": "71/125"}
    assert await bank.books.balances("mina.JPY", "omar") == ["10", "0.00"]


async def test_an_asset_of_no_decimals_is_not_had_for_half_its_price(bank, paying):
    ok(await bank.ledger.post("/v1/assets", json={"code": "GEM", "decimals": 0}))
    await bank.books.open("mina.GEM")

    async def known():
        return (await paying.rate("EUR", "GEM", "0.0125")).is_success

    await eventually(known)
    await paying.corridor("EUR", "GEM")
    assert await convert(paying, "mina", "42.00", "mina.GEM") == "amount_too_small"
    assert (await convert(paying, "mina", "80.00", "mina.GEM"))["price"]["delivered"] == "1"


async def test_a_rate_that_gains_with_its_opposite_is_refused_spreads_counted(paying):
    ok(await paying.rate("EUR", "JPY", "160"))
    ok(await paying.rate("JPY", "EUR", "0.00625"))
    id = new_id()
    refused = await paying.rate("JPY", "EUR", "0.0063", id=id, confirm=True)
    assert refusal(refused) == GAIN
    assert "JPY to EUR at 0.0063, then to JPY at 160 would gain 0.8%" in refused.text
    assert "set the rates that fall first" in refused.text
    ok(await paying.rate("JPY", "EUR", "0.0063", id=id, spread_percent="1"))


async def test_an_expired_rate_is_no_part_of_a_round_trip(paying):
    ok(await paying.rate("EUR", "JPY", "160", valid_until=soon(seconds=-1)))
    ok(await paying.rate("JPY", "EUR", "0.0065"))
    assert refusal(await paying.rate("EUR", "JPY", "160")) == GAIN


async def test_a_cycle_through_several_currencies_is_refused(paying):
    for leg in (("EUR", "GBP", "0.8"), ("GBP", "USD", "1.25"), ("USD", "JPY", "160")):
        ok(await paying.rate(*leg))
    assert refusal(await paying.rate("USD", "EUR", "1.01")) == GAIN
    assert refusal(await paying.rate("JPY", "EUR", "0.00626")) == GAIN
    ok(await paying.rate("JPY", "EUR", "0.00625"))


async def test_both_directions_follow_the_market_when_the_falling_one_is_set_first(paying):
    ok(await paying.rate("EUR", "JPY", "160"))
    ok(await paying.rate("JPY", "EUR", "0.00625"))
    assert refusal(await paying.rate("EUR", "JPY", "170")) == GAIN
    ok(await paying.rate("JPY", "EUR", "0.00588"))
    ok(await paying.rate("EUR", "JPY", "170"))


async def test_of_two_rates_that_gain_and_are_set_at_once_one_is_refused(bank, paying):
    async with in_process(bank.database, "payments") as replica:
        for currency in ("GBP", "USD", "JPY", "KES"):
            answers = await asyncio.gather(
                paying.rate("EUR", currency, "1.02"), Paying(replica).rate(currency, "EUR", "1.02")
            )
            assert sorted(answer.status_code for answer in answers) == [201, 422]


async def test_a_gaining_pair_that_was_stored_unchecked_is_not_quoted(paying, monkeypatch):
    for pair in (("EUR", "JPY"), ("JPY", "EUR"), ("EUR", "GBP")):
        await paying.corridor(*pair)
    for leg in (("EUR", "JPY", "160"), ("EUR", "GBP", "0.8"), ("GBP", "EUR", "1.25")):
        ok(await paying.rate(*leg))
    assert (await convert(paying, "mina", "1", "mina.JPY"))["status"] == "completed"
    stored = {"id": new_id(), "valid_until": soon(hours=1)}
    with monkeypatch.context() as unchecked:
        unchecked.setattr(rate_rules, "check_round_trips", lambda *_: None)
        first = ok(await paying.rate("JPY", "EUR", "0.0066", **stored))

    assert ok(await paying.rate("JPY", "EUR", "0.0066", **stored)) == first
    assert await convert(paying, "mina", "1", "mina.JPY") == "round_trip_gain"
    assert await convert(paying, "mina.JPY", "100", "mina") == "round_trip_gain"
    ok(await paying.rate("EUR", "GBP", "0.79"))
    assert (await convert(paying, "mina", "1", "mina.GBP"))["status"] == "completed"
    ok(await paying.rate("JPY", "EUR", "0.0062"))
    assert (await convert(paying, "mina.JPY", "100", "mina"))["price"]["delivered"] == "0.62"


async def test_a_large_move_needs_confirming_and_a_refusal_leaves_the_id_free(bank, paying):
    old = {"id": new_id(), "valid_until": soon(hours=1)}
    first = ok(await paying.rate("EUR", "KES", "140", **old))
    new = old | {"id": new_id()}
    for mistyped in ("14000", "154.01", "125.99"):
        assert refusal(await paying.rate("EUR", "KES", mistyped, **new)) == UNCONFIRMED
    assert await every_item(paying.http, "/v1/rates") == [first]
    ok(await paying.rate("EUR", "KES", "154"))
    confirmed = ok(await paying.rate("EUR", "KES", "14000", **new, confirm=True))

    assert ok(await paying.rate("EUR", "KES", "140", **old)) == first
    assert ok(await paying.rate("EUR", "KES", "14000", **new)) == confirmed
    assert await every_item(paying.http, "/v1/rates") == [confirmed]
    meaning = {"source_currency": "EUR", "destination_currency": "KES", "rate": "140"}
    meaning["valid_until"] = datetime.fromisoformat(old["valid_until"])
    stored = "SELECT fingerprint FROM term WHERE id = $1"
    assert (await bank.database.sql("payments", stored, old["id"]))[0][0] == fingerprint(meaning)


async def test_a_spread_an_expired_rate_and_an_opposite_are_all_judged(paying):
    ok(await paying.rate("EUR", "KES", "140", spread_percent="0.5", valid_until=soon(seconds=-1)))
    assert refusal(await paying.rate("EUR", "KES", "14")) == UNCONFIRMED
    spread = await paying.rate("EUR", "KES", "140", spread_percent="50")
    assert refusal(spread) == UNCONFIRMED
    assert "the rate that customers get from EUR to KES would be 70," in spread.text
    for mistyped, more in (("140", {}), ("0.0007", {}), ("0.0071", {"spread_percent": "50"})):
        assert refusal(await paying.rate("KES", "EUR", mistyped, **more)) == UNCONFIRMED
    ok(await paying.rate("KES", "EUR", "0.0071", spread_percent="0.5"))


async def test_the_largest_unconfirmed_move_is_a_setting(bank, paying, monkeypatch):
    monkeypatch.setenv("COUNTERFOIL_MAX_RATE_MOVE_PERCENT", "2.5")
    async with in_process(bank.database, "payments") as strict:
        rates = [await Paying(strict).rate("EUR", "KES", r) for r in ("100", "102.6", "102.5")]
    assert [answer.status_code for answer in rates] == [201, 422, 201]


@given(
    st.dictionaries(
        st.sampled_from(list(permutations("ABCDE", 2))),
        st.decimals(Decimal("0.5"), Decimal("1.3"), places=2),
    )
)
def test_the_rates_that_are_left_to_quote_make_no_gaining_cycle(offers):
    now = datetime.now(UTC)
    rates = [Rate(a + b, a, b, "", "", str(r), now, "", now) for (a, b), r in offers.items()]
    barred = cycles.gaining_cycles(rates)
    for id, cycle in barred.items():
        assert cycle[0].id == id
        assert [r.id[0] for r in cycle] == [r.id[1] for r in (cycle[-1], *cycle[:-1])]
        assert prod(Fraction(rate.offered) for rate in cycle) > 1
    left = {tuple(rate.id): Fraction(rate.offered) for rate in rates if rate.id not in barred}
    for path in (each for length in range(2, 6) for each in permutations("ABCDE", length)):
        legs = list(zip(path, (*path[1:], path[0]), strict=True))
        assert not all(leg in left for leg in legs) or prod(map(left.get, legs)) <= 1

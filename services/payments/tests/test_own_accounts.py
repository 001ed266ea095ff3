"""A payout to one of our own accounts is paid within the bank."""

import pytest

from counterfoil.common.directory import Directory
from counterfoil.common.settings import Settings
from support.bank_rail import MINA, bank_line
from support.basics import new_id, ok, refusal
from support.books import code
from support.paying import soon
from support.regions import MINA as MINA_IN_EU
from support.regions import OMAR as OMAR_IN_US
from support.regions import audit, two_regions

OMAR, FEE = "00000002", "revenue.fee.corridor.EUR"
iban = Directory(Settings()).iban


@pytest.fixture
async def line(database):
    async with bank_line(database) as line:
        await line.books.open(OMAR)
        yield line
        await line.agrees()


def to(account, bank=None, rail="bank"):
    return {"rail": rail, "account": account, "bank": bank, "name": "Omar", "customer_name": "Mina"}


async def pay(line, payee, **more):
    return await line.post("payments", source=MINA, amount="1", payee=payee, **more)


async def test_a_payout_to_our_own_account_never_reaches_the_rail(line):
    await line.corridor("EUR", "EUR", rail="bank", enabled=False)
    printed = iban(code(OMAR)).lower().replace("cfol", " cfol ")
    for payee in (
        to(printed),
        to(printed, "COBADEFF", rail="acquirer"),
        to(OMAR, "99-00-01"),
        to(f"99-00-01 {OMAR}"),
        to(OMAR, "CFOLGB20XXX"),
    ):
        paid = ok(await pay(line, payee | {"end_to_end_id": "Inv-1"}))
        shown = paid["status"], paid["kind"], paid["rail"], paid["destination"]
        assert shown == ("completed", "internal", None, code(OMAR))
    assert len(await line.find(known_as="inv-1")) == 5
    assert (await line.books.balances(OMAR), line.sent) == (["5.00"], [])


async def test_our_number_at_another_bank_or_at_none_is_not_ours(line):
    assert ok(await pay(line, to(OMAR, "20-00-00")))["kind"] == "payout"
    assert refusal(await pay(line, to(OMAR))) == (422, "invalid_request")
    assert await line.books.balances(OMAR) == ["0.00"]


async def test_our_own_closed_missing_or_paying_account_is_not_paid(line):
    ok(await line.books.control("close", OMAR))
    assert ok(await pay(line, to(iban(code(OMAR)))))["code"] == "account_closed"
    assert ok(await pay(line, to(iban(code("00000003")))))["code"] == "unknown_account"
    assert refusal(await pay(line, to(iban(code(MINA))))) == (422, "same_account")
    assert (await line.books.balances(MINA), line.sent) == (["100.00"], [])


async def test_a_quote_for_our_own_account_is_priced_and_paid_within_the_bank(line):
    async def delivered(**more):
        quote = ok(await line.quote(MINA, "10", payee=to(iban(code(OMAR))), **more))
        paid = ok(await line.execute(quote))
        assert (quote["rail"], paid["kind"], paid["status"]) == (None, "internal", "completed")
        return paid["price"]["delivered"]

    await line.books.open(f"{OMAR}.JPY")
    ok(await line.rate("EUR", "JPY", "100"))
    for currency in ("EUR", "JPY"):
        await line.corridor("EUR", currency, {"account": FEE, "fixed": "2"}, rail="bank")
    assert [await delivered(), await delivered(currency="JPY")] == ["10.00", "800"]
    for currency in ("EUR", "JPY"):
        await line.corridor("EUR", currency, {"account": FEE, "fixed": "1"})
    assert [await delivered(), await delivered(currency="JPY")] == ["9.00", "900"]
    assert (await line.books.balances(OMAR, f"{OMAR}.JPY"), line.sent) == (["19.00", "1700"], [])


async def test_what_was_accepted_for_the_rail_keeps_its_answer_or_stays_in(line, monkeypatch):
    await line.corridor("EUR", "EUR", rail="bank")
    omar, herself = to(iban(code(OMAR))), to(iban(code(MINA)))
    asked, quote_id = [(omar, new_id()), (herself, new_id())], new_id()
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Directory, "payee", lambda *_: None)
        left = [ok(await pay(line, payee, id=id)) for payee, id in asked]
        later = [ok(await pay(line, p, execute_at=soon(days=1), wait=False)) for p, _ in asked]
        quote = ok(await line.quote(MINA, "5", payee=omar, id=quote_id))

    assert [ok(await pay(line, payee, id=id)) for payee, id in asked] == left
    assert ok(await line.quote(MINA, "5", payee=omar, id=quote_id)) == quote
    assert ok(await line.execute(quote))["kind"] == "internal"
    await line.bring_forward(*later)
    assert (await line.until(later[1], "failed"))["code"] == "same_account"
    assert await line.until(later[0], "completed") in await line.find(kind="internal")
    assert (await line.books.balances(OMAR), len(line.simulated.record)) == (["6.00"], 2)


async def test_a_payout_to_another_region_of_ours_crosses_and_pays_the_fee_within(servers):
    async with two_regions(servers, sandbox=True) as (eu, us):
        await eu.paying.corridor("EUR", "EUR", {"account": FEE, "fixed": "0.50"})
        for payee in (to(Directory(Settings(**us.own)).iban(OMAR_IN_US)), to("70000001", "990002")):
            paid = ok(await eu.paying.post("payments", source=MINA_IN_EU, amount="10", payee=payee))
            assert (paid["status"], paid["rail"]) == ("completed", "region.us")
        assert await eu.books.balances(MINA_IN_EU, FEE) == ["79.00", "1.00"]
        assert await us.books.balances(OMAR_IN_US) == ["120.00"]
        assert await audit(eu) == []

"""Payments between regions."""

import asyncio
import json

import pytest

from counterfoil.common import restores
from counterfoil.common.database import open_pool
from counterfoil.common.directory import Directory
from counterfoil.common.messages.payments import RESUMED
from counterfoil.common.settings import Settings
from counterfoil.payments.restores.recovering import reinstate
from support.basics import eventually, new_id, ok, refusal
from support.books import code
from support.days import Days
from support.files import upload
from support.regions import MINA, OMAR, audit, two_regions

OWED_TO_US, OWED_TO_EU = "liability.clearing.us.EUR", "liability.clearing.eu.EUR"


@pytest.fixture
async def regions(servers):
    async with two_regions(servers, sandbox=True) as (eu, us):
        yield eu, us
        assert await audit(eu) == []


async def balances(eu, us):
    return await eu.books.balances(MINA, OWED_TO_US) + await us.books.balances(OWED_TO_EU, OMAR)


async def ask_again(bank):
    await bank.database.sql("payments", "UPDATE payment SET due_at = now() WHERE due_at > now()")


async def until_sent(bank, payment):
    async def sent():
        return (await bank.paying.get(payment))["steps"][-1]["name"] == "rail"

    await eventually(sent)


async def test_a_payment_and_its_refunds_cross_through_the_clearing_accounts(regions):
    eu, us = regions
    id = new_id()
    paid = await eu.paying.pay(MINA, OMAR, "30", id=id, metadata={"order": "7"})
    assert (paid["status"], paid["rail"], paid["destination"]) == ("completed", "region.us", OMAR)
    assert await balances(eu, us) == ["70.00", "30.00", "-30.00", "130.00"]
    (arrived,) = await us.paying.find(known_as="PAY-EU-000001")
    assert (arrived["reference"], arrived["metadata"]) == ("PAY-US-000001", {"order": "7"})

    misplaced = await eu.paying.refund(paid)
    assert refusal(misplaced) == (422, "not_refundable")
    assert f"region us, where it is payment {arrived['id']}" in misplaced.text
    assert ok(await us.paying.refund(arrived, "10"))["status"] == "completed"
    assert refusal(await us.paying.refund(arrived, "20.01")) == (422, "exceeds_refundable")

    ok(await eu.books.control("freeze", MINA))
    assert ok(await us.paying.refund(arrived))["code"] == "account_frozen"
    both = await eu.paying.get(paid), await us.paying.get(arrived)
    assert [each["refunded"] for each in both] == ["10.00", "10.00"]
    assert await balances(eu, us) == ["80.00", "20.00", "-20.00", "120.00"]

    # An id is a region's own, so the other may use it for something else.
    ok(await eu.books.control("unfreeze", MINA))
    assert (await us.paying.pay(OMAR, MINA, "50", id=id))["status"] == "completed"
    assert await balances(eu, us) == ["130.00", "-30.00", "30.00", "70.00"]


async def test_what_the_other_region_refuses_is_unwound_and_stays_refused(regions):
    eu, us = regions
    nobody, closed = (f"liability.customer.US1000000{digit}.EUR" for digit in "23")
    await us.books.open(closed)
    ok(await us.books.control("close", closed))
    ok(await us.books.control("freeze", OMAR))
    codes = [(await eu.paying.pay(MINA, to, "5"))["code"] for to in (nobody, closed, OMAR)]
    assert codes == ["unknown_account", "account_closed", "account_frozen"]
    assert (await eu.paying.pay(MINA, OMAR, "100.01"))["code"] == "insufficient_funds"

    ok(await us.books.control("unfreeze", OMAR))
    await us.books.open(nobody)
    await eu.transport.send(eu.transport.crossings * 2)
    assert (await eu.paying.pay(MINA, OMAR, "1"))["status"] == "completed"
    assert await balances(eu, us) == ["99.00", "1.00", "-1.00", "101.00"]
    assert len(await us.paying.find()) == 4

    ok(await eu.ledger.post("/v1/assets", json={"code": "GOLD", "decimals": 3}))
    mine, theirs = (account.replace("EUR", "GOLD") for account in (MINA, OMAR))
    await eu.books.open(mine, floor=None)

    async def paid_in_gold():
        sent = await eu.paying.post("payments", source=mine, destination=theirs, amount="1")
        return sent.is_success and sent.json()

    assert (await eventually(paid_in_gold))["code"] == "unknown_asset"


async def test_a_payment_is_made_in_the_payers_region_however_it_names_the_payee(regions):
    eu, us = regions
    iban, header = Directory(Settings(**us.own)).iban(OMAR), "source,destination,sort code,amount"
    lines = f"{MINA},{iban},,1", f"{MINA},70000001,99-00-02,2", f"{OMAR},{MINA},,4"
    file = ok(await upload(eu, "\n".join((header, *lines)).encode()))
    assert file["counts"]["completed"] == 2
    assert await balances(eu, us) == ["97.00", "3.00", "-3.00", "103.00"]

    body = {"id": new_id(), "source": OMAR, "destination": MINA, "amount": "1"}
    refused = await eu.paying.post("payments", **body)
    assert refusal(refused) == (422, "wrong_region")
    assert "region us" in refused.text
    assert ok(await us.paying.post("payments", **body))["status"] == "completed"
    repaid = await eu.paying.post(
        "payments", source=MINA, destination="asset.loan.US10000009.EUR", amount="1"
    )
    opened = await eu.ledger.post("/v1/accounts", json={"code": OMAR})
    assert refusal(repaid) == refusal(opened) == (422, "wrong_region")


async def test_it_waits_for_the_other_region_and_outlasts_lost_messages(regions):
    eu, us = regions
    eu.transport.holding = us.transport.holding = True
    payment = await eu.paying.pay(MINA, OMAR, "30", wait=False)
    await eventually(lambda: eu.transport.crossings)
    assert refusal(await eu.paying.cancel(payment)) == (422, "too_late")
    assert refusal(await eu.paying.resolve(payment, "rejected")) == (422, "not_resolvable")
    assert await eu.books.balances(MINA, OWED_TO_US) == ["70.00", "30.00"]
    assert await audit(eu, alone=True) == []

    # The request is lost, and then the answer.
    eu.transport.held.clear()
    await eu.transport.release()
    await ask_again(eu)
    await eventually(lambda: us.transport.crossings)
    (arrived,) = await us.paying.find()
    us.transport.held.clear()
    await us.transport.release()
    assert ok(await us.paying.refund(arrived, "5"))["status"] == "completed"
    await ask_again(eu)
    assert (await eu.paying.until(payment, "completed"))["refunded"] == "5.00"
    assert await balances(eu, us) == ["75.00", "25.00", "-25.00", "125.00"]
    for bank in regions:  # or the read model would rightly lack what was thrown away
        for owner in ("ledger", "payments"):
            body = {"id": new_id(), "topic": "events"}
            ok(await bank.clients[owner].post(f"/v1/{owner}/replays", json=body))


async def test_money_that_cannot_go_back_to_the_payer_leaves_clearing_for_suspense(regions):
    eu, _ = regions
    eu.transport.holding = True
    payment = await eu.paying.pay(MINA, "liability.customer.US19999999.EUR", "30", wait=False)
    await until_sent(eu, payment)
    ok(await eu.books.control("freeze", MINA))
    await eu.transport.release()
    assert (await eu.paying.until(payment, "needs_attention"))["code"] == "in_suspense"
    assert await eu.books.balances(OWED_TO_US, "liability.suspense.EUR") == ["0.00", "30.00"]
    moved = await eu.paying.resolve(payment, "move", account=OWED_TO_US)
    assert refusal(moved) == (422, "invalid_request")
    ok(await eu.books.control("unfreeze", MINA))
    await eu.paying.until(payment, "failed")
    assert await eu.books.balances(MINA) == ["100.00"]


async def test_a_quoted_payment_converts_at_home_and_each_half_has_its_own_day(regions):
    eu, us = regions
    dollars = OMAR.replace("EUR", "USD")
    await us.books.open(dollars)
    await Days(us.books).advance(1)
    await eu.paying.corridor("EUR", "USD", {"account": "revenue.fee.fx.EUR", "fixed": "1"})
    ok(await eu.paying.rate("EUR", "USD", "1.25"))

    async def pay(to):
        return ok(await eu.paying.execute(ok(await eu.paying.quote(MINA, "41", destination=to))))

    assert (await pay(dollars.replace("01.", "02.")))["code"] == "unknown_account"
    paid = await pay(dollars)
    assert await eu.books.balances(MINA, "liability.clearing.us.USD") == ["59.00", "50.00"]
    (arrived,) = await us.paying.find(status="completed")
    for bank, half in ((eu, paid), (us, arrived)):
        journal = ok(await bank.ledger.get(f"/v1/journals/{half['journals'][0]}"))
        assert journal["effective_date"] == str(await Days(bank.books).today())
    assert await Days(eu.books).today() < await Days(us.books).today()

    assert ok(await us.paying.refund(arrived, "25"))["status"] == "completed"
    assert await eu.books.balances(MINA, "liability.clearing.us.USD") == ["79.00", "25.00"]


async def test_a_region_that_lost_its_answers_gives_none_until_they_are_recovered(regions, caplog):
    eu, us = regions
    await eu.paying.pay(MINA, OMAR, "30")
    ok(await us.books.control("freeze", OMAR))
    await eu.paying.pay(MINA, OMAR, "5")
    ok(await us.books.control("unfreeze", OMAR))
    arrivals = await us.paying.find()
    async with open_pool(us.database.dsn("payments"), "payments") as pool:
        await restores.begin(pool, new_id(), "restored")
        await pool.execute("DELETE FROM payment")
        repeats = asyncio.ensure_future(eu.transport.send(eu.transport.crossings))
        await eventually(lambda: "retrying a batch" in caplog.text)
        assert await us.paying.find() == []
        await reinstate(pool, [RESUMED.decode(json.dumps(each).encode()) for each in arrivals])
        await restores.end(pool)
    await repeats
    await eventually(lambda: len(us.transport.crossings) >= 4)
    assert await us.paying.find() == arrivals
    assert ok(await us.paying.refund(arrivals[1], "1"))["status"] == "completed"
    assert await balances(eu, us) == ["71.00", "29.00", "-29.00", "129.00"]


async def test_verify_finds_clearing_accounts_that_do_not_net_to_zero(regions):
    eu, us = regions
    paid = await eu.paying.pay(MINA, OMAR, "30")
    stray = ok(await us.books.transfer(code("float"), OWED_TO_EU, "0.07"))
    assert any("net to 7 minor units" in fault for fault in await audit(us, wait=0))
    ok(await us.books.reverse(stray["id"]))

    await us.database.tamper("payments", "UPDATE payment SET rail = 'lost'")
    wanted = f"from region eu to us, {paid['reference']} took out 30.00 EUR and brought in nothing"
    assert wanted in await audit(eu, wait=0)
    await us.database.tamper("payments", "UPDATE payment SET rail = 'region.eu'")


async def test_closing_waits_for_a_payment_to_another_region(regions):
    eu, us = regions
    ok(await us.books.control("freeze", OMAR))
    eu.transport.holding = True
    body = {"source": MINA, "destination": OMAR, "amount": "100"}
    payment = ok(await eu.paying.post("payments", wait=False, **body))
    await until_sent(eu, payment)
    assert refusal(await eu.books.control("close", MINA)) == (422, "payments_under_way")
    await eu.transport.release()
    await eu.paying.until(payment, "failed")
    await eu.books.open(heir := MINA.replace("1.EUR", "2.EUR"))
    ok(await eu.books.control("close", MINA, pay_to=heir))

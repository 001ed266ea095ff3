import asyncio
import json
from contextlib import AsyncExitStack
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from counterfoil.cli.verify.agreement import Snapshots, faults
from counterfoil.common.database import connected, open_pool
from counterfoil.common.messages import topics
from counterfoil.customers.accounts.store import ACCOUNTS
from counterfoil.customers.loans.store import LOANS
from support.basics import eventually, every_item, new_id, ok, refusal
from support.days import Days
from support.in_process import in_process
from support.lending import Borrower, headroom, lending_bank
from support.listening import listening
from support.paying import WAIT, Paying

TOO_MUCH, UNKNOWN = (422, "exceeds_headroom"), (503, "headroom_unknown")


@pytest.fixture
async def bank(database):
    async with lending_bank(database, sandbox=True, headroom_max_age_ms=60_000) as bank:
        yield bank


def lose(bank, *lost):
    """From now on the transport loses these topics' records, and lists the topic of each."""
    dropped, publish = [], type(bank.transport).publish

    async def lossy(records):
        dropped.extend(record.topic for record in records if record.topic in lost)
        await publish(bank.transport, [record for record in records if record.topic not in lost])

    bank.transport.publish = lossy
    return dropped


async def disagreements(bank):
    await headroom(bank)
    async with AsyncExitStack() as stack:
        snapshots = []
        for name in ("readmodel", "customers", "payments", "ledger"):
            snapshots.append(
                await stack.enter_async_context(connected(bank.database.dsn(name), name))
            )
            await stack.enter_async_context(snapshots[-1].transaction())
        return [fault async for fault in faults(Snapshots(*snapshots, datetime.now(UTC)))]


async def test_a_loan_is_paid_out_once_within_the_headroom_and_repaid(bank):
    mina, paying, id = await Borrower.join(bank, "1000.01"), Paying(bank), new_id()
    await bank.books.open("asset.reserve.central.EUR", "liability.other.EUR")
    ok(await bank.books.transfer("asset.reserve.central.EUR", "liability.other.EUR", "200.00"))
    reading = await headroom(bank)
    figures = "deposits", "loans", "reserve", "required_reserve", "headroom"
    assert [reading[f] for f in figures] == ["1000.01", "0.00", "200.00", "150.01", "850.00"]
    assert (await headroom(bank, "GBP"))["headroom"] == "0"

    assert refusal(await mina.borrow("850.01", id=id)) == TOO_MUCH
    only_customers = {"Authorization": f"Bearer {bank.database.token('customers:write')}"}
    responses = await asyncio.gather(
        *(mina.borrow("850", WAIT | only_customers, id=id) for _ in range(3))
    )
    assert sorted(response.status_code for response in responses) == [200, 200, 201]
    loan = await mina.loan(id)
    assert (loan["status"], loan["amount"]) == ("paid_out", "850.00")
    assert await every_item(bank.customers, f"/v1/customers/{mina.id}/loans") == [loan]
    assert refusal(await mina.borrow("849", id=id)) == (409, "id_conflict")
    (payout,) = await paying.find(kind="loan_payout")
    assert (payout["id"], payout["status"]) == (loan["payout"], "completed")
    assert await bank.books.balances(loan["account"], mina.account) == ["850.00", "1850.01"]
    assert (await headroom(bank))["headroom"] == "722.50"

    ends = {"source": loan["account"], "destination": mina.account, "amount": "1"}
    assert refusal(await paying.post("payments", **ends)) == (422, "not_customer_account")
    assert (await paying.pay(mina.account, loan["account"], "850.01"))["code"] == "exceeds_loan"
    omar = await Borrower.join(bank)
    assert (await paying.pay(omar.account, loan["account"], "1"))["code"] == "insufficient_funds"
    repayment = await paying.pay(mina.account, loan["account"], "850.00")
    assert (repayment["kind"], repayment["status"]) == ("loan_repayment", "completed")
    for payment in (payout, repayment):
        assert refusal(await paying.refund(payment)) == (422, "not_refundable")
    await headroom(bank)
    assert ok(await mina.borrow("850.00"))["status"] == "paid_out"

    assert await disagreements(bank) == []
    await bank.database.tamper("customers", f"UPDATE loan SET amount = 8.50 WHERE id = '{id}'")
    assert await disagreements(bank) == [
        f"payment {payout['reference']} is not what loan {loan['account']} approved"
    ]


async def test_accounts_and_loans_take_the_products_that_fit_them(bank):
    mina = await Borrower.join(bank, "2000.00")

    async def open_account(product, id=None):
        body = {"id": id or new_id(), "currency": "EUR", "product": product}
        return await bank.customers.post(
            f"/v1/customers/{mina.id}/accounts", json=body, headers=WAIT
        )

    saver = ok(await open_account("saver"))
    assert (await Days(bank.books).accrual(saver["code"]))["product"] == saver["product"] == "saver"
    assert refusal(await open_account(None, saver["id"])) == (409, "id_conflict")
    for product, why in (("none", "no product none"), ("personal", "/{id}/loans")):
        failed = ok(await open_account(product))
        assert failed["status"] == "failed" and why in failed["detail"]

    await headroom(bank)
    for product, code in (("none", "unknown_product"), ("saver", "wrong_product")):
        loan = ok(await mina.borrow("1700.00", product=product))
        assert (loan["status"], loan["code"], loan["payout"]) == ("failed", code, None)
    for destination in (
        failed["code"],
        (await Borrower.join(bank)).account,
        "asset.float.bank.EUR",
    ):
        response = await mina.borrow("1", destination=destination)
        assert refusal(response) == (422, "not_borrowers_account")
    for amount in ("0", "1.001"):
        assert refusal(await mina.borrow(amount)) == (422, "invalid_amount")

    ok(await bank.books.control("freeze", saver["code"]))
    loan = ok(await mina.borrow("1700.00", destination=saver["code"]))
    assert (loan["status"], loan["code"]) == ("failed", "account_frozen")
    loan = ok(await mina.borrow("1700.00"))
    assert loan["status"] == "paid_out"
    assert await disagreements(bank) == []
    await Days(bank.books).advance(1)
    accrual = await Days(bank.books).accrual(loan["account"])
    assert Decimal(accrual["accrued"]) + Decimal(accrual["posted"]) == Decimal("0.17")


async def test_racing_replicas_never_lend_more_than_a_stalled_reading_allows(bank, database):
    mina = await Borrower.join(bank, "1000.00")
    await headroom(bank)
    # The read model hears no more, so every approval is on a reading of 850.00.
    inboxes = bank.transport._inboxes
    inboxes[:] = [i for i in inboxes if i.subscription not in (topics.READMODEL, topics.FRESHNESS)]
    settings = {"readmodel_url": bank.readmodel_url, "headroom_max_age_ms": 60_000}
    async with in_process(database, "customers", **settings) as replica:
        responses = await asyncio.gather(
            *(mina.borrow("100.00", through=at) for at in (bank, replica) * 10)
        )
    assert [ok(r)["status"] for r in responses if r.is_success] == ["paid_out"] * 8
    assert {refusal(r) for r in responses if not r.is_success} == {TOO_MUCH}
    # Those paid out after the reading still count.
    assert refusal(await mina.borrow("50.01")) == TOO_MUCH
    loan = ok(await mina.borrow("50.00"))

    async def refused_by(**changes):
        async with in_process(database, "customers", **settings | changes) as replica:
            assert ok(await mina.borrow("50", through=replica, id=loan["id"])) == loan
            response = await mina.borrow("0.01", through=replica)
        assert refusal(response) == UNKNOWN
        return response.json()["detail"]

    assert "ms old" in await refused_by(headroom_max_age_ms=10)
    async with listening(bank.apis["ledger"]) as gone:
        assert "HTTP 404" in await refused_by(readmodel_url=gone)
    assert "ConnectError" in await refused_by(readmodel_url=gone)
    await database.sql("readmodel", "UPDATE balance SET gaps = '[[1, 1]]'")
    assert "missing" in await refused_by()


async def test_a_loan_counts_while_it_waits_and_outlives_each_lost_message(bank, database):
    mina, id = await Borrower.join(bank, "1000.00"), new_id()
    await headroom(bank)
    for topic in (topics.commands("customers"), topics.events("customers"), topics.LOAN_PAYOUTS):
        dropped = lose(bank, topic)
        assert ok(await mina.borrow("850.00", {}, id=id))["status"] == "pending"
        await database.sql("customers", "UPDATE loan SET resend_at = now()")
        await eventually(dropped.copy)
        await headroom(bank)
        assert refusal(await mina.borrow("0.01")) == TOO_MUCH
    lose(bank)
    await database.sql("customers", "UPDATE loan SET resend_at = now()")
    loan = ok(await mina.borrow("850.00", id=id))
    assert loan["status"] == "paid_out"
    assert await bank.books.balances(loan["account"], mina.account) == ["850.00", "1850.00"]


async def test_history_is_published_again_with_each_account_and_loan(bank, database):
    mina = await Borrower.join(bank, "1000.00")
    await headroom(bank)
    loan = ok(await mina.borrow("10.00"))
    replay = ok(await bank.customers.post("/v1/customers/replays", json={"id": new_id()}))
    async with open_pool(database.dsn("customers"), "customers") as pool:
        pages = [page for table in (ACCOUNTS, LOANS) async for page in table.history(pool, "")]
    (account,), (lent,) = ([json.loads(event[-1]) for event in page] for page in pages)
    assert (replay["events"], account["code"], lent) == (3, mina.account, loan)

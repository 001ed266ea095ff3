"""Books in which the last release allowed what is now refused are whole after the upgrade."""

import pytest

from support.basics import eventually, every_item, ok
from support.books import Books, code, outcome
from support.releases import ROOT, Bank

SUSPENSE, COMMISSION = "liability.suspense.EUR", "revenue.commission.EUR"


@pytest.mark.long
async def test_closed_system_accounts_freezes_and_future_credits_are_mended(stack, released):
    bank = Bank(stack)
    async with bank.run_by(released):
        books = Books(bank.http["ledger"])
        await books.open("float", "mina", "omar", "ana", SUSPENSE, COMMISSION)
        credit = ok(await books.transfer("float", "mina", "100", effective_date="2999-01-01"))
        ok(await books.transfer("mina", "omar", "30"))
        same = ok(await books.transfer("omar", "omar", "1"))
        ok(await books.control("freeze", "ana", reason="A court order"))
        fees = [{"account": COMMISSION, "fixed": "1.00"}]
        await bank.post(
            "payments", "corridors", source_currency="EUR", destination_currency="EUR", fees=fees
        )
        for each in (SUSPENSE, COMMISSION):
            ok(await books.control("close", each))
        ok(await books.http.post("/v1/seals"))
        stack.verify()
        stack.down()

    async with bank.run_by(ROOT):
        books = Books(bank.http["ledger"])

        async def reopened():
            return {(await books.account(each))["status"] for each in (SUSPENSE, COMMISSION)} == {
                "open"
            }

        await eventually(reopened)
        assert await books.funds("mina") == ("70.00", "0.00", "-30.00")
        assert outcome(await books.transfer("mina", "omar", "1")) == "insufficient_funds"
        assert ok(await books.transfer("omar", "omar", "1", id=same["id"])).items() >= same.items()
        (freeze,) = await every_item(books.http, f"/v1/accounts/{code('ana')}/freezes")
        assert freeze["reason"] == "A court order"
        stack.verify()
        assert ok(await books.control("unfreeze", "ana"))["status"] == "open"
        ok(await books.reverse(same["id"]))
        ok(await books.reverse(credit["id"]))
        assert await books.funds("mina") == ("-30.00", "0.00", "-30.00")
        stack.verify()

"""Charges and payouts that the last release left unfinished end rightly after the upgrade."""

import re
from types import SimpleNamespace

import pytest

from support.basics import eventually, every_item, ok, refusal
from support.books import Books, code
from support.paying import Paying
from support.releases import PAYEE, ROOT, Bank

CARD = {"rail": "acquirer", "account": "tok_card"}


@pytest.mark.long
async def test_payments_in_flight_keep_their_accounts_open_and_are_paid_once(stack, released):
    # One try each, so that a payment that gets no answer parks at once.
    stack.variables |= {f"COUNTERFOIL_RAILS__{r}__PAUSES": "[0.2]" for r in ("BANK", "ACQUIRER")}
    bank = Bank(stack, "--one-process")
    async with bank.run_by(released):
        books = Books(bank.http["ledger"])
        await books.open("float", "mina", "omar", "pia")
        await books.fund("mina", "10")
        ok(await books.control("freeze", "pia"))
        suspended = await bank.post(
            "payments", "payments", payer=CARD, destination=code("pia"), amount="3"
        )
        async with stack.client("sandbox") as sandbox:
            for rail in ("bank", "acquirer"):
                ok(await sandbox.post(f"/v1/sandbox/{rail}/script", json={"usual": "down"}))
        charge, payout = [
            await bank.post("payments", "payments", amount="10", **ends)
            for ends in (
                {"payer": CARD, "destination": code("omar")},
                {"source": code("mina"), "payee": PAYEE},
            )
        ]
        codes = [each["code"] for each in (suspended, charge, payout)]
        assert codes == ["in_suspense", "outcome_unknown", "outcome_unknown"]
        stack.down()

    async with bank.run_by(ROOT):
        books, paying = Books(bank.http["ledger"]), Paying(SimpleNamespace(**bank.http))
        for name in ("mina", "omar", "pia"):
            path = f"/v1/accounts/{code(name)}/payments-under-way"

            async def is_listed(path=path):
                return ok(await books.http.get(path))["payments"]

            await eventually(is_listed)
            assert refusal(await books.control("close", name)) == (422, "payments_under_way")
        # The payout names no payer, which is now refused. Its repeat gets its first answer.
        for _, path, body, first in bank.answers:
            assert ok(await paying.http.post(f"/v1/{path}", json=body))["id"] == first["id"]

        async with stack.client("sandbox") as sandbox:
            for rail in ("bank", "acquirer"):
                ok(await sandbox.post(f"/v1/sandbox/{rail}/script", json={"usual": "accept"}))
        await paying.replay(code="outcome_unknown")
        ok(await books.control("unfreeze", "pia"))
        for each in (suspended, charge, payout):
            await paying.until(each, "completed")
        assert await books.balances("mina", "omar", "pia") == ["0.00", "10.00", "3.00"]
        trail = await every_item(paying.http, f"/v1/payments/{payout['id']}/trail")
        first, second = [line["body"] for line in trail if "sent pacs.008" in line["summary"]]
        assert first == second and re.search("<Dbtr><Nm>Counterfoil<", first)
        ok(await books.control("close", "mina"))
        ok(await books.control("close", "omar", pay_to=code("pia")))
        stack.verify()

"""An account number has one holder, whoever opened it and in whichever currency."""

import asyncio
from datetime import UTC, datetime

import pytest

from counterfoil.cli.verify.audit import verify
from counterfoil.common.database import open_pool
from counterfoil.common.messages import commands
from counterfoil.common.messages.customers import AccountChanged
from counterfoil.common.messages.ledger import ACCOUNT_OPENED
from counterfoil.common.settings import Settings
from counterfoil.customers.accounts import store
from counterfoil.customers.restores.recovering import Reinstating
from counterfoil.ledger.accounts import numbers
from support.basics import eventually, new_id, ok, refusal
from support.books import Books
from support.in_process import in_process
from support.lending import Borrower, headroom, lending_bank
from support.moving import Importer

WAIT = {"Prefer": "wait=30"}


async def open_account(bank, currency="EUR", headers=WAIT, id=None):
    customer = ok(await bank.customers.post("/v1/customers", json={"id": new_id(), "name": "A"}))
    body = {"id": id or new_id(), "currency": currency}
    path = f"/v1/customers/{customer['id']}/accounts"
    return ok(await bank.customers.post(path, json=body, headers=headers))


async def open_unheard(bank, codes):
    """The customers service never gets these events, as for accounts from before an upgrade."""
    accounts = [{"code": code} for code in codes]
    ok(await bank.ledger.post("/v1/accounts/batch", json={"accounts": accounts}))
    await bank.take_outbox("ledger")


@pytest.mark.parametrize(
    ("taken", "prefix", "given"),
    [
        ("liability.customer.10000001.EUR", "", "10000002"),
        ("liability.customer.10000001.GBP", "", "10000002"),
        ("asset.loan.10000001.GBP", "", "10000002"),
        ("liability.customer.EU10000001.GBP", "EU", "10000002"),
        ("liability.customer.10000001.EUR", "EU", "10000001"),
    ],
)
async def test_the_ledger_has_a_taken_number_skipped(database, taken, prefix, given):
    async with in_process(database, "ledger", "customers", reference_prefix=prefix) as bank:
        await open_unheard(bank, [taken])
        await bank.start("outbox-relay")
        account = await open_account(bank)
        assert (account["status"], account["account_number"]) == ("open", given)
        assert account["code"] == f"liability.customer.{prefix}{given}.EUR"
        assert (await Books(bank.ledger).account(account["code"]))["owner"] == "customers"


async def test_thousands_of_taken_numbers_are_skipped_in_a_few_steps(database, monkeypatch):
    monkeypatch.setattr(numbers, "_LONGEST_SEARCH", 2000)
    async with in_process(database, "ledger", "customers") as bank:
        await open_unheard(bank, [f"liability.customer.{10000001 + n}.GBP" for n in range(3000)])
        await bank.start("outbox-relay")
        opened = await asyncio.gather(*(open_account(bank) for _ in range(5)))
    given = {int(account["account_number"]) for account in opened if account["status"] == "open"}
    assert len(given) == 5 and min(given) > 10003000 and max(given) < 10003020


async def test_a_number_that_was_heard_of_is_not_even_given_to_a_pending_account(bank):
    await bank.books.open("liability.customer.10000001.GBP")
    loan = {"code": "asset.loan.10000002.EUR"}
    await bank.send("ledger.commands.cards", commands.OPEN_ACCOUNT, loan)
    heard = "SELECT FROM taken_number HAVING count(*) = 2"
    await eventually(lambda: bank.database.sql("customers", heard))
    assert (await open_account(bank, headers={}))["account_number"] == "10000003"


async def test_an_import_that_is_heard_of_as_the_number_is_given_fails_no_account(
    database, monkeypatch
):
    async with in_process(database, "ledger", "customers") as bank:
        await Books(bank.ledger).open("liability.customer.10000001.EUR")
        ((_, imported),) = await bank.take_outbox("ledger")
        await open_account(bank, headers={})
        with monkeypatch.context() as race:
            # The account's row commits just after the service has looked for those to renumber.
            race.setattr(store, "AWAITED", "SELECT unnest($1::text[]) LIMIT 0")
            await bank.send("ledger.events", ACCOUNT_OPENED, imported)
        await bank.start("outbox-relay")
        ended = "SELECT status, account_number FROM account WHERE status <> 'pending'"
        (account,) = await eventually(lambda: database.sql("customers", ended))
    assert tuple(account) == ("open", "10000002")


async def test_a_loan_skips_a_taken_number_and_is_paid_out_once(database):
    async with lending_bank(database) as bank:
        borrower = await Borrower.join(bank, "1000")
        await bank.books.open("asset.loan.10000002.EUR", product="personal")
        await eventually(lambda: database.sql("customers", "DELETE FROM taken_number RETURNING 1"))
        await headroom(bank)
        loan = ok(await borrower.borrow("100"))
        assert (loan["status"], loan["account"]) == ("paid_out", "asset.loan.10000003.EUR")
        balances = await bank.books.balances("asset.loan.10000002.EUR", borrower.account)
        assert balances == ["0.00", "1100.00"]
        assert (await verify(database.target(), 30)).first_faults == []


async def test_nobody_else_can_open_a_customers_number_in_another_currency(bank, tmp_path):
    theirs, other = (await open_account(bank))["code"], "liability.customer.10000001.GBP"
    refused = await bank.ledger.post("/v1/accounts", json={"code": other})
    assert refusal(refused) == (422, "number_taken")
    assert (await bank.ledger.post("/v1/accounts", json={"code": theirs})).status_code == 200
    (problem,) = await Importer(bank.ledger, tmp_path).problems(f"account\n{other}")
    assert f"has the number of {theirs}" in problem


async def test_recovery_follows_a_pending_account_to_its_new_number(database):
    async with in_process(database, "customers") as bank:
        pending = await open_account(bank, headers={})
        id, customer, new = pending["id"], pending["customer"], "liability.customer.10000500.EUR"
        events = [
            AccountChanged(id, customer, code, "EUR", status, "a", datetime.now(UTC))
            for code, status in ((new, "pending"), (pending["code"], "pending"), (new, "open"))
        ]
        async with open_pool(database.dsn("customers"), "customers") as pool:
            await Reinstating(pool, Settings()).events(events, {})
        account = ok(await bank.customers.get(f"/v1/customers/{customer}/accounts/{id}"))
    assert (account["code"], account["account_number"]) == (new, "10000500")
    assert account["status"] == "open"

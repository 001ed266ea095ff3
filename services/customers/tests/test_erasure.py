import asyncio
import logging
from contextlib import asynccontextmanager

import pytest

from counterfoil.common.ids import fingerprint
from support.basics import new_id, ok, refusal
from support.books import Books
from support.days import Days
from support.in_process import in_process
from support.lending import Borrower, headroom
from support.listening import listening
from support.paying import WAIT


@pytest.fixture
async def bank(database):
    async with erasing_bank(database) as bank:
        yield bank


@asynccontextmanager
async def erasing_bank(database):
    async with (
        in_process(database, "ledger", "payments", "readmodel") as bank,
        listening(bank.apis["ledger"]) as ledger,
        listening(bank.apis["readmodel"]) as readmodel,
    ):
        where = {"urls": {"ledger": ledger}, "readmodel_url": readmodel}
        await bank.start("customers", "outbox-relay", **where)
        bank.books = Books(bank.ledger)
        await bank.books.open("float", "omar")
        yield bank


def erase(bank, id, headers=None, **body):
    return bank.customers.post(f"/v1/customers/{id}/erasure", json=body, headers=headers)


def open_account(bank, id):
    body = {"id": new_id(), "currency": "EUR"}
    return bank.customers.post(f"/v1/customers/{id}/accounts", json=body, headers=WAIT)


async def tables_holding(database, *needles):
    """Every row of every table, and the planner's samples, as text and as bytes."""
    tables = await database.sql(
        "postgres",
        """
        SELECT format('%I.%I', schemaname, tablename) FROM pg_tables
        WHERE schemaname NOT IN ('pg_catalog', 'information_schema')
        """,
    )
    names = ["pg_stats", *(name for (name,) in tables)]
    dump = " UNION ALL ".join(f"SELECT '{name}', lower(t::text) FROM {name} t" for name in names)
    forms = [form for needle in needles for form in (needle, needle.encode().hex())]
    rows = await database.sql("postgres", dump)
    return {table for table, row in rows if any(form.lower() in row for form in forms)}


async def test_erasure_leaves_no_trace_of_the_person_and_the_books_intact(bank, caplog):
    caplog.set_level(logging.DEBUG)
    request = {"id": (id := new_id()), "name": "Zsófia Quillfeather", "email": "zq@wyvern.example"}
    traces = "Quillfeather", "Thistlewood", "zsofia", "wyvern"
    traces += (fingerprint("customer", id, request["name"], request["email"]).hex(),)
    ok(await bank.customers.post("/v1/customers", json=request))
    ok(await bank.customers.patch(f"/v1/customers/{id}", json={"name": "Zsófia Thistlewood"}))
    other = await Borrower.join(bank)
    account = ok(await open_account(bank, id))["code"]
    await bank.books.fund(account, "5.00")
    payment = {"id": new_id(), "source": account, "destination": other.account, "amount": "5.00"}
    ok(await bank.payments.post("/v1/payments", json=payment, headers=WAIT))
    entries = ok(await bank.ledger.get(f"/v1/accounts/{account}/entries"))
    await bank.database.sql("customers", "ANALYZE customer")
    assert await tables_holding(bank.database, *traces) == {"customers.customer"}
    sampled = "SELECT attname FROM pg_stats WHERE tablename IN ('customer', 'customer_by_name')"
    assert {name for (name,) in await bank.database.sql("postgres", sampled)} == {
        *("id", "reference", "region", "created_at", "version", "erased_at", "erasing_until")
    }

    erased = ok(await erase(bank, id, close_accounts=True))
    assert (erased["name"], erased["email"], erased["version"]) == ("Erased customer", None, 3)
    assert ok(await erase(bank, id)) == erased
    for again in (
        bank.customers.post("/v1/customers", json=request),
        bank.customers.patch(f"/v1/customers/{id}", json={"name": request["name"]}),
        open_account(bank, id),
    ):
        assert refusal(await again) == (422, "customer_erased")

    assert await tables_holding(bank.database, *traces) == set()
    logged = " ".join(str(vars(record)) for record in caplog.records)
    assert [trace for trace in traces if trace in logged] == []
    assert ok(await bank.ledger.get(f"/v1/accounts/{account}/entries")) == entries
    assert ok(await bank.ledger.get(f"/v1/accounts/{account}"))["status"] == "closed"
    (last, *_) = ok(await bank.customers.get("/v1/customers/audit"))["items"]
    assert (last["action"], last["actor"], last["subject"]) == ("customer_erased", "tester", id)


async def test_it_is_refused_until_every_account_and_loan_is_closed(bank):
    await Days(bank.books).product("personal", "loan", "0.0365", "monthly")
    await Borrower.join(bank, "1000.00")
    borrower = await Borrower.join(bank)

    async def why(**body):
        response = await erase(bank, borrower.id, **body)
        assert refusal(response) == (422, "customer_active")
        return response.json()["detail"]

    assert "empty but not closed" in await why()
    only_admin = {"Authorization": f"Bearer {bank.database.token('admin', 'ledger:read')}"}
    assert refusal(await erase(bank, borrower.id, only_admin, close_accounts=True))[0] == 403
    await headroom(bank)
    loan = ok(await borrower.borrow("10.00"))
    assert "holds 10.00 EUR" in await why(close_accounts=True)
    spent = {"debit": borrower.account, "credit": "asset.float.spent.EUR", "amount": "10.00"}
    ok(await bank.ledger.post("/v1/accounts", json={"code": spent["credit"], "floor": None}))
    ok(await bank.ledger.post("/v1/transfers", json=spent | {"id": new_id()}))
    assert f"{loan['account']} is a loan that owes 10.00 EUR" in await why(close_accounts=True)
    assert ok(await bank.ledger.get(f"/v1/accounts/{borrower.account}"))["status"] == "open"
    assert ok(await bank.customers.get(f"/v1/customers/{borrower.id}"))["name"] == "A borrower"


async def test_an_erased_customer_never_gets_an_account_in_a_race(bank):
    async def race(opening_first):
        ok(await bank.customers.post("/v1/customers", json={"id": (id := new_id()), "name": "A"}))
        calls = [erase(bank, id), open_account(bank, id)]
        answers = await asyncio.gather(*(reversed(calls) if opening_first else calls))
        assert sorted(answer.is_success for answer in answers) == [False, True]

    await asyncio.gather(*(race(turn % 2) for turn in range(8)))


async def test_a_token_that_the_ledger_refuses_is_not_blamed_on_the_customer(database):
    async with (
        in_process(database, "ledger", auth_audience="another") as bank,
        listening(bank.apis["ledger"]) as ledger,
    ):
        await bank.start("customers", "outbox-relay", urls={"ledger": ledger})
        await bank.start("payments")
        customer = await Borrower.join(bank)
        assert refusal(await erase(bank, customer.id)) == (401, "unauthorized")

import asyncio
import json

import pytest

from counterfoil.common.database import connected
from counterfoil.customers.restores import holding
from support.basics import every_item, new_id, ok, refusal
from support.books import Books
from support.in_process import in_process

WAIT = {"Prefer": "wait=30"}


async def create(bank, name="Würth & Söhne", **more):
    return await bank.customers.post("/v1/customers", json={"id": new_id(), "name": name, **more})


async def open_account(bank, customer, currency="EUR", id=None, headers=WAIT):
    body = {"id": id or new_id(), "currency": currency}
    return await bank.customers.post(
        f"/v1/customers/{customer}/accounts", json=body, headers=headers
    )


async def test_a_customer_is_created_once_read_and_listed(bank):
    id = new_id()
    responses = await asyncio.gather(*(create(bank, id=id) for _ in range(3)))
    assert sorted(response.status_code for response in responses) == [200, 200, 201]
    assert refusal(await create(bank, "Another", id=id)) == (409, "id_conflict")
    first = ok(await bank.customers.get(f"/v1/customers/{id}"))
    assert first == responses[0].json() and first["name"] == "Würth & Söhne"
    others = [ok(await create(bank)) for _ in range(4)]
    assert await every_item(bank.customers, "/v1/customers", limit=2) == [first, *others]
    assert len({customer["reference"] for customer in [first, *others]}) == 5


async def test_customers_who_come_together_each_get_their_own_record_and_event(database):
    async with in_process(database, "customers") as bank:
        names = [f"Customer {number}" for number in range(40)]
        made = [ok(each) for each in await asyncio.gather(*(create(bank, n) for n in names))]
        events = await bank.take_outbox("customers")
    assert [customer["name"] for customer in made] == names
    told = [body for _, body in events]
    assert sorted((e["id"], e["reference"]) for e in told) == sorted(
        (customer["id"], customer["reference"]) for customer in made
    )


async def test_references_start_at_one_and_carry_the_regions_prefix(database):
    async with in_process(database, "customers") as bank:
        assert ok(await create(bank))["reference"] == "cust-000001"
    async with in_process(database, "customers", reference_prefix="EU") as bank:
        assert ok(await create(bank))["reference"].startswith("cust-EU-000")


@pytest.mark.parametrize("name", ["", "   ", "a\0b", "two\nlines", "x" * 201, 7, None])
async def test_a_bad_name_is_refused(bank, name):
    assert refusal(await create(bank, name)) == (422, "invalid_request")


async def test_an_amendment_changes_only_what_it_names(bank):
    id = ok(await create(bank, "Old", email="a@example.org"))["id"]

    async def amend(**fields):
        return await bank.customers.patch(f"/v1/customers/{id}", json=fields)

    amended = ok(await amend(name="New", version=1))
    assert (amended["name"], amended["email"], amended["version"]) == ("New", "a@example.org", 2)
    assert ok(await amend(name="New", version=1)) == amended
    assert refusal(await amend(name="Newer", version=1)) == (409, "version_conflict")
    assert refusal(await amend(name=None)) == (422, "invalid_request")
    assert ok(await amend(email=None))["email"] is None
    assert (await create(bank, "Old", email="a@example.org", id=id)).status_code == 200


async def test_personal_data_stays_out_of_messages(database):
    async with in_process(database, "customers") as bank:
        id = ok(await create(bank, "Private Name", email="private@example.org"))["id"]
        ok(await bank.customers.patch(f"/v1/customers/{id}", json={"name": "Private Too"}))
        assert (await open_account(bank, id, headers={})).status_code == 202
        messages = await bank.take_outbox("customers")
    assert [type for type, _ in messages] == [
        *("customer_created", "customer_amended", "open_account", "account_requested")
    ]
    assert "private" not in json.dumps(messages).lower()


async def test_an_account_is_opened_in_the_ledger_once(bank):
    customer, id = ok(await create(bank))["id"], new_id()
    response = await open_account(bank, customer, "GBP", id)
    account = response.json()
    assert (response.status_code, account["status"]) == (201, "open")
    assert (account["sort_code"], account["account_number"]) == ("990001", "10000001")
    assert account["code"] == "liability.customer.10000001.GBP"
    assert (await bank.books.account(account["code"]))["floor"] == "0.00"
    again = await open_account(bank, customer, "GBP", id)
    assert (again.status_code, again.json()) == (200, account)
    assert refusal(await open_account(bank, customer, "EUR", id)) == (409, "id_conflict")
    assert await every_item(bank.customers, f"/v1/customers/{customer}/accounts") == [account]
    assert ok(await bank.customers.get(f"/v1/customers/{customer}/accounts/{id}")) == account


async def test_an_account_needs_a_customer_and_a_known_currency(bank):
    assert refusal(await open_account(bank, new_id())) == (404, "not_found")
    customer = ok(await create(bank))["id"]
    assert refusal(await open_account(bank, customer, "XYZ")) == (422, "unknown_asset")


async def test_the_sweep_asks_again_when_the_command_is_lost(database):
    async with in_process(database, "ledger", "payments", "customers") as bank:
        customer, id = ok(await create(bank))["id"], new_id()
        await open_account(bank, customer, id=id, headers={})
        await bank.take_outbox("customers")
        await database.sql("customers", "UPDATE account SET resend_at = now()")
        await bank.start("outbox-relay")
        account = ok(await open_account(bank, customer, id=id))
        assert account["status"] == "open"
        assert await Books(bank.ledger).balances(account["code"]) == ["0.00"]


async def test_after_a_restore_references_leap_past_the_fastest_onboarding(database):
    async with in_process(database, "customers") as bank:
        ok(await create(bank))
    await database.sql("customers", "UPDATE customer SET created_at = now() - interval '100 s'")
    async with connected(database.dsn("customers"), "customers") as connection:
        await holding.begin(connection, "noticed")
    ((last,),) = await database.sql(
        "customers", "SELECT last FROM reference_counter WHERE name = 'customer'"
    )
    assert last > 100 * 10_000

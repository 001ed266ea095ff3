import asyncio

import pytest

from counterfoil.common.errors import Problem
from support.basics import every_item, ok, refusal
from support.books import code
from support.in_process import in_process


@pytest.mark.parametrize(
    ("account", "given", "floor"),
    [
        ("asset.loan.1.GBP", {}, "0.00"),
        ("liability.customer.1.JPY", {}, "0"),
        ("equity.fx_position.KES", {}, None),
        ("revenue.fee.corridor.EUR", {}, None),
        ("expense.interest.EUR", {}, None),
        ("liability.suspense.EUR", {"floor": None}, None),
        ("liability.customer.1.KWD", {"floor": "-5"}, "-5.000"),
    ],
)
async def test_the_floor_follows_the_type_unless_given(books, account, given, floor):
    response = await books.http.post("/v1/accounts", json={"code": account, **given})
    assert (response.status_code, response.json()["floor"]) == (201, floor)
    assert await books.account(account) == response.json()


async def test_the_code_is_the_identity(books):
    async def open(**fields):
        return await books.http.post("/v1/accounts", json={"code": code("ana"), **fields})

    responses = await asyncio.gather(*(open() for _ in range(5)))
    assert sorted(response.status_code for response in responses) == [200, 200, 200, 200, 201]
    await books.fund("ana", "5.00")
    assert (await open(floor="0")).json() == responses[0].json()
    assert refusal(await open(floor="-1")) == (409, "id_conflict")


@pytest.mark.parametrize(
    "bad", ["cash.EUR", "asset.EUR", "asset..EUR", "asset.a b.EUR", "asset.a.eur", "asset.a.EUR\n"]
)
async def test_a_malformed_code_is_told_what_a_code_looks_like(books, bad):
    response = await books.http.post("/v1/accounts", json={"code": bad})
    assert refusal(response) == (422, "invalid_request")
    assert "asset.float.bank.EUR" in response.json()["detail"]


async def test_a_bad_account_in_a_batch_is_refused_alone(books):
    accounts = [
        {"code": code("ana")},
        {"code": code("ana.XYZ")},
        {"code": "nonsense"},
        {"code": code("mina"), "floor": "-1"},
        {"code": code("ben"), "floor": "0.001"},
        {"code": code("ana")},
    ]
    results = ok(await books.http.post("/v1/accounts/batch", json={"accounts": accounts}))[
        "results"
    ]
    assert [result["code"] or result["status"] for result in results] == [
        *("open", "unknown_asset", "invalid_request", "id_conflict", "invalid_amount", "open")
    ]
    listed = await every_item(books.http, "/v1/accounts", limit=2)
    assert [account["code"] for account in listed] == list(
        map(code, ["float", "ana", "mina", "omar"])
    )


async def test_an_asset_of_18_decimals_keeps_every_digit(books):
    async def register(decimals):
        return await books.http.post("/v1/assets", json={"code": "ETH", "decimals": decimals})

    assert [(await register(decimals)).status_code for decimals in (18, 18, 6)] == [201, 200, 409]
    assert {"code": "ETH", "decimals": 18} in await every_item(books.http, "/v1/assets")
    await books.open("float.ETH", "mina.ETH")
    most = "9" * 60 + "." + "9" * 18
    await books.fund("mina.ETH", most)
    assert await books.balances("mina.ETH") == [most]
    one_more = await books.transfer("float.ETH", "mina.ETH", "0." + "0" * 17 + "1")
    assert refusal(one_more) == (422, "balance_too_large")


async def test_entries_are_listed_with_gapless_versions_and_running_balances(books):
    await books.fund("mina", "10")
    await books.journal("debit mina 1.50", "debit mina 0.50", "credit omar 2")
    entries = await every_item(books.http, f"/v1/accounts/{code('mina')}/entries", limit=2)
    assert [(e["version"], e["direction"], e["amount"], e["balance"]) for e in entries] == [
        (1, "credit", "10.00", "10.00"),
        (2, "debit", "1.50", "8.50"),
        (3, "debit", "0.50", "8.00"),
    ]
    assert refusal(await books.http.get(f"/v1/accounts/{code('ana')}/entries")) == (
        404,
        "not_found",
    )


async def test_a_ledger_will_not_serve_another_regions_books(books, database):
    with pytest.raises(Problem, match="region main, not emea"):
        async with in_process(database, "ledger", region="emea"):
            pass

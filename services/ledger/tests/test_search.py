import asyncio
import random
from datetime import date, timedelta

import pytest

from counterfoil.cli import rebuilding
from counterfoil.common.database import connected
from counterfoil.ledger.journals import blocks, search
from support.basics import eventually, every_item, new_id, ok, refusal
from support.books import Books, code, transfer
from support.days import faults
from support.in_process import in_process

OPERATION = new_id()


@pytest.fixture
async def journals(books):
    await books.open("float.JPY", "mina.JPY", "a_b", "axb", metadata={"tier": "gold: 1"})
    made = {
        "a": await books.transfer(
            "float", "mina", "100", effective_date="2024-01-01", kind="deposit"
        ),
        "b": await books.transfer(
            "mina", "omar", "9.99", effective_date="2024-01-02", metadata={"n": "1", "m": "2"}
        ),
        "c": await books.transfer(
            "float.JPY", "mina.JPY", "100", operation_id=OPERATION, metadata={"n": "1"}
        ),
        "d": await books.journal(
            "debit mina 10", "credit a_b 1", "credit omar 9", effective_date="2024-01-03"
        ),
        "e": await books.transfer("mina", "axb", "1"),
    }
    return {ok(response)["id"]: label for label, response in made.items()}


@pytest.mark.parametrize("window", [1, 1000])
async def test_journals_are_found_by_each_filter(books, journals, monkeypatch, window):
    monkeypatch.setattr(search, "_NUMBERS_A_PAGE", window)
    for query, expected in [
        ({}, "abcde"),
        ({"order": "newest"}, "edcba"),
        ({"account": code("omar")}, "bd"),
        ({"account": code("nobody")}, ""),
        ({"prefix": "asset.float."}, "ac"),
        ({"prefix": "liability.customer.a_"}, "d"),
        ({"min_amount": "10"}, "acd"),
        ({"min_amount": "100", "max_amount": "100", "currency": "JPY"}, "c"),
        ({"account": code("omar"), "min_amount": "9.5", "order": "newest"}, "b"),
        ({"from": "2024-01-02", "to": "2024-01-03"}, "bd"),
        ({"kind": "deposit"}, "a"),
        ({"operation_id": OPERATION}, "c"),
        ({"metadata": "n:1"}, "bc"),
        ({"metadata": ["n:1", "m:2"]}, "b"),
        ({"metadata": "n:' OR true --"}, ""),
    ]:
        found = await every_item(books.http, "/v1/journals", limit=2, **query)
        assert "".join(journals[journal["id"]] for journal in found) == expected, query


async def test_accounts_are_found_and_totalled(books, journals):
    for verb, name in (("freeze", "omar"), ("freeze", "axb"), ("unfreeze", "axb")):
        ok(await books.control(verb, name))
    ok(await books.hold("mina", "5"))
    opened = (await books.account("mina"))["opened_at"][:10]
    for query, expected in [
        ({"prefix": "liability.customer.a_"}, ["a_b"]),
        ({"currency": "JPY"}, ["float.JPY", "mina.JPY"]),
        ({"status": "frozen"}, ["omar"]),
        ({"min_balance": "18.99", "max_balance": "79.01"}, ["mina", "omar"]),
        ({"metadata": "tier:gold: 1", "currency": "EUR"}, ["a_b", "axb"]),
        ({"code": [code("omar"), code("axb"), code("nobody")]}, ["axb", "omar"]),
        ({"code": [code("mina"), code("axb")], "order": "newest"}, ["axb", "mina"]),
        ({"min_balance": "99.5", "prefix": "liability."}, ["mina.JPY"]),
        ({"max_balance": "-0.001"}, []),
        ({"opened_to": "2020-01-01"}, []),
        ({"opened_from": opened, "opened_to": opened, "code": code("mina")}, ["mina"]),
    ]:
        found = await every_item(books.http, "/v1/accounts", limit=1, **query)
        assert [account["code"] for account in found] == list(map(code, expected)), query
    totals = ok(await books.http.get("/v1/totals", params={"prefix": "liability.customer."}))[
        "totals"
    ]
    assert [list(total.values()) for total in totals] == [
        ["liability", "EUR", 4, "100.00", "5.00", "95.00"],
        ["liability", "JPY", 1, "100", "0", "100"],
    ]


async def test_a_cursor_keeps_its_filter(books, journals):
    first = ok(await books.http.get("/v1/journals", params={"account": code("omar"), "limit": 1}))
    rest = ok(await books.http.get("/v1/journals", params={"cursor": first["next"]}))
    assert [journals[journal["id"]] for journal in rest["items"]] == ["d"]
    for other in ({"account": code("mina")}, {"kind": "deposit"}):
        response = await books.http.get("/v1/journals", params={"cursor": first["next"], **other})
        assert refusal(response) == (422, "invalid_cursor")


async def test_a_journal_that_commits_after_a_later_one_is_neither_skipped_nor_left_unsealed(
    books, database
):
    await books.open("ana", "ben", floor=None)
    await database.sql(
        "ledger",
        "ALTER TABLE journal ADD CHECK (kind <> 'slow' OR pg_advisory_xact_lock(7)::text = '')",
    )
    async with (
        connected(database.dsn("ledger"), "ledger") as gate,
        in_process(database, "ledger") as second,
    ):
        await gate.execute("SELECT pg_advisory_lock(7)")
        slow = asyncio.create_task(Books(second.ledger).transfer("ana", "ben", "1", kind="slow"))
        await eventually(
            lambda: gate.fetchval("SELECT true FROM pg_locks WHERE objid = 7 AND NOT granted")
        )
        later = [(await books.fund("mina", "1"))["id"] for _ in range(2)]
        listing = asyncio.create_task(every_item(books.http, "/v1/journals", limit=1))
        sealing = asyncio.create_task(books.http.post("/v1/seals"))
        finished, _ = await asyncio.wait([listing, sealing], timeout=0.5)
        assert not finished
        await gate.execute("SELECT pg_advisory_unlock(7)")
        assert [journal["id"] for journal in await listing] == [ok(await slow)["id"], *later]
        assert ok(await sealing)["records"] == 5 + 3


async def test_a_search_that_stops_early_neither_skips_nor_repeats(books, monkeypatch):
    monkeypatch.setattr(search, "_ENTRIES_A_WALK", 3)
    ok(await books.transfer("float", "mina", "900", effective_date="2024-01-01"))
    made = []
    for at in range(14):
        day, part = f"2024-02-0{at * 3 % 4 + 1}", at % 3 + 1
        lines = f"debit mina {part}", f"debit mina {part}", f"credit omar {2 * part}"
        made.append((ok(await books.journal(*lines, effective_date=day))["id"], day, part))
        for _ in range(5 if at % 5 == 0 else 0):
            ok(await books.hold("mina", "1"))
    mina = {"account": code("mina"), "max_amount": "3"}
    for query, expected in [
        (mina, made),
        (mina | {"min_amount": "3"}, [m for m in made if m[2] == 3]),
        (mina | {"from": "2024-02-04"}, [m for m in made if m[1] == "2024-02-04"]),
        ({"from": "2024-02-03", "to": "2024-02-03"}, [m for m in made if m[1] == "2024-02-03"]),
        (mina | {"from": "2025-01-01"}, []),
    ]:
        for order, way in (("oldest", 1), ("newest", -1)):
            for limit in (1, 50):
                found = await every_item(
                    books.http, "/v1/journals", limit=limit, order=order, **query
                )
                assert [j["id"] for j in found] == [m[0] for m in expected][::way], (query, order)


async def test_a_search_finds_the_same_with_and_without_summaries(books, database):
    await books.open("float.JPY", "mina.JPY")
    chance, made = random.Random(3), []
    for at in range(3000):
        day = date(2024, 1, 1) + timedelta(at // 300 if at % 700 else 0)
        amount = {5: 5000, 1600: 123, 2900: 123, 1000: 123 + 32_749}.get(at, chance.randint(1, 99))
        names = ("float.JPY", "mina.JPY") if at in (600, 2900) else ("float", "mina")
        made.append(transfer(*names, str(amount), effective_date=str(day)))
    ok(await books.http.post("/v1/transfers/batch", json={"transfers": made}))
    await eventually(lambda: database.sql("ledger", "SELECT FROM journal_block WHERE block = 4"))

    async def check():
        exactly, first_day = {"min_amount": "123", "max_amount": "123"}, {"to": "2024-01-01"}
        for query, expected in [
            (exactly, [1600, 2900]),
            (exactly | {"account": code("mina")}, [1600]),
            ({"min_amount": "4999.99"}, [5, 1000]),
            ({"min_amount": "4999.99", "prefix": "asset."}, [5, 1000]),
            ({"min_amount": "0.001", "max_amount": "0.002"}, []),
            ({"currency": "JPY"}, [600, 2900]),
            (first_day, [*range(300), 700, 1400, 2100, 2800]),
            (first_day | {"min_amount": "100", "kind": "transfer"}, [5]),
            ({"from": "2024-01-07", "to": "2024-01-07"}, range(1800, 2100)),
            ({"from": "2024-01-07", "currency": "JPY"}, [2900]),
        ]:
            for order, way, more in (("oldest", 1, {}), ("newest", -1, {"scan": 2000})):
                found = await every_item(books.http, "/v1/journals", order=order, **query, **more)
                assert [j["id"] for j in found][::way] == [made[at]["id"] for at in expected], query

    await check()
    assert await faults(database) == []
    await database.tamper("ledger", "DELETE FROM journal_block WHERE currency = 'JPY'")
    assert [f"block {600 // blocks.SIZE} is wrong" in f for f in await faults(database)] == [True]
    await rebuilding.snapshots(database.target())
    assert await faults(database) == []
    await database.sql("ledger", "TRUNCATE journal_block")
    await check()
    query = {"min_amount": "5000", "max_amount": "5000", "order": "newest", "scan": 2000}
    page = ok(await books.http.get("/v1/journals", params=query))
    assert page["items"] == []
    page = ok(await books.http.get("/v1/journals", params={"cursor": page["next"]}))
    assert ([journal["id"] for journal in page["items"]], page["next"]) == ([made[5]["id"]], None)


async def test_a_reversal_and_an_odd_metadata_key_are_found(books):
    keys = {"a:b": "c", "a": "b:c", "a\\": "b:c"}
    ids = [
        ok(await books.transfer("float", "mina", "1", metadata={k: v}))["id"]
        for k, v in keys.items()
    ]
    for pair, id in zip((r"a\:b:c", "a:b:c", r"a\\:b:c"), ids, strict=True):
        assert [j["id"] for j in await every_item(books.http, "/v1/journals", metadata=pair)] == [
            id
        ]
    reversal = ok(await books.http.post(f"/v1/journals/{ids[1]}/reversal", json={"id": new_id()}))
    assert await every_item(books.http, "/v1/journals", reverses=ids[1]) == [reversal]
    assert await every_item(books.http, "/v1/journals", reverses=ids[0]) == []

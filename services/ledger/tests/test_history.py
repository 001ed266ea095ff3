import csv
import io
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest
from lxml import etree

from counterfoil.cli import rebuilding
from counterfoil.common.database import connected
from counterfoil.ledger import audit
from support.basics import eventually, every_item, ok, refusal
from support.books import code, transfer

STATEMENT = f"/v1/accounts/{code('mina')}/statement"
XSD = Path(__file__).parents[4] / "shared/bank-files/xsd/camt.053.001.08.xsd"
MARCH = {"from": "2024-03-01", "to": "2024-03-31"}


async def test_a_backdated_entry_changes_both_days_but_not_what_was_known(books):
    today = datetime.now(UTC).date()
    yesterday = today - timedelta(days=1)
    first = ok(await books.transfer("float", "mina", "10", effective_date=str(yesterday)))

    async def both_days(**query):
        return [(await books.funds("mina", on=str(day), **query))[0] for day in (yesterday, today)]

    assert await both_days() == ["10.00", "10.00"]
    ok(await books.transfer("mina", "omar", "5", effective_date=str(yesterday)))
    assert await both_days() == ["5.00", "5.00"]
    assert await both_days(known_at=first["recorded_at"]) == ["10.00", "10.00"]
    assert await books.funds("mina", on=str(yesterday - timedelta(days=1))) == ("0.00",) * 3


async def test_an_account_is_shown_as_it_was_at_each_moment(books):
    await books.fund("mina", "10")
    held = ok(await books.hold("mina", "4"))
    frozen = ok(await books.control("freeze", "mina"))
    ok(await books.release(held["id"]))

    async def at(moment):
        shown = ok(
            await books.http.get(f"/v1/accounts/{code('mina')}", params={"known_at": moment})
        )
        return shown["version"], shown["available"], shown["status"]

    assert await at("2000-01-01T00:00:00Z") == (0, "0.00", "open")
    assert await at(held["recorded_at"]) == (2, "6.00", "open")
    assert await at(frozen["recorded_at"]) == (3, "6.00", "frozen")
    assert await at("2999-01-01T00:00:00Z") == (4, "10.00", "frozen")


async def test_reads_by_date_are_right_with_and_without_snapshots(books, database):
    chance, start = random.Random(1), date(2024, 1, 1)
    ok(await books.control("floor", "omar", floor=None))
    ok(await books.control("floor", "mina", floor=None))
    moves, moments = [], []
    for _ in range(7):
        some = [
            (start + timedelta(chance.randrange(40)), chance.choice([-3, -1, 2, 5]))
            for _ in range(290)
        ]
        transfers = [
            transfer(
                *(("omar", "mina") if n > 0 else ("mina", "omar")),
                str(abs(n)),
                effective_date=str(day),
            )
            for day, n in some
        ]
        ok(await books.http.post("/v1/transfers/batch", json={"transfers": transfers}))
        moves += some
        moments.append((ok(await books.hold("mina", "1"))["recorded_at"], len(moves)))

    async def check():
        for known_at, count in (moments[0], moments[3], moments[-1]):
            for day in (start + timedelta(n) for n in (-1, 0, 17, 39)):
                posted = (await books.funds("mina", on=str(day), known_at=known_at))[0]
                assert Decimal(posted) == sum(n for on, n in moves[:count] if on <= day)
            running, expected = 0, []
            for day, n in sorted(moves[:count], key=lambda move: move[0]):
                running += n
                if date(2024, 1, 10) <= day <= date(2024, 1, 20):
                    expected.append((str(day), f"{running}.00"))
            query = {"from": "2024-01-10", "to": "2024-01-20", "known_at": known_at, "limit": 37}
            items = await every_item(books.http, STATEMENT, **query)
            assert [(item["effective_date"], item["balance"]) for item in items] == expected
            assert await every_item(books.http, STATEMENT, order="newest", **query) == items[::-1]

    async def are_built():
        return len(await database.sql("ledger", "SELECT node FROM snapshot")) == 14

    async def faults():
        async with connected(database.dsn("ledger"), "ledger") as tx, tx.transaction():
            return [fault async for fault in audit.faults(tx)]

    await eventually(are_built)
    await check()
    for damage in (
        "UPDATE snapshot SET totals[1] = 0.5 WHERE node = 3",
        "DELETE FROM snapshot_day WHERE block = 7",
    ):
        assert await faults() == []
        await database.tamper("ledger", damage)
        assert ["wrong snapshot" in fault for fault in await faults()] == [True, True]
        await rebuilding.snapshots(database.target())
    # This lock keeps the builder out, so that the reads really do without.
    async with connected(database.dsn("ledger"), "ledger") as other:
        await other.execute("SELECT pg_advisory_lock(hashtext('snapshot'), id) FROM account")
        await other.execute("TRUNCATE snapshot, snapshot_day")
        await check()
        assert not await other.fetch("SELECT FROM snapshot")


@pytest.fixture
async def march(books):
    for debit, credit, amount, day, note in [
        ("float", "mina", "100", "2024-02-29", {}),
        ("mina", "omar", "30", "2024-03-31", {"=cmd": "Würth <&> \x07"}),
        ("mina", "omar", "1", "2024-04-01", {}),
        ("float", "mina", "0.05", "2024-03-01", {}),
    ]:
        ok(await books.transfer(debit, credit, amount, effective_date=day, metadata=note))
    return books


async def test_a_statements_pages_all_show_the_books_as_the_first_did(march):
    first = ok(await march.http.get(STATEMENT, params=MARCH | {"limit": 1}))
    ok(await march.transfer("float", "mina", "7", effective_date="2024-03-15"))
    second = ok(await march.http.get(STATEMENT, params={"cursor": first["next"]}))
    for page, balance in ((first, "100.05"), (second, "70.05")):
        assert (page["opening"], page["closing"], page["from"]) == ("100.00", "70.05", "2024-03-01")
        assert [item["balance"] for item in page["items"]] == [balance]
    assert second["next"] is None


async def test_a_statement_as_csv(march):
    response = await march.http.get(STATEMENT, params=MARCH | {"format": "csv"})
    rows = list(csv.reader(io.StringIO(response.content.decode("utf-8-sig"))))
    assert [row[:5] for row in rows] == [
        ["date", "kind", "debit", "credit", "balance"],
        ["2024-03-01", "opening balance", "", "", "100.00"],
        ["2024-03-01", "transfer", "", "0.05", "100.05"],
        ["2024-03-31", "transfer", "30.00", "", "70.05"],
        ["2024-03-31", "closing balance", "", "", "70.05"],
    ]
    assert rows[3][-1].startswith('{"=cmd":"Würth')


async def camt(books, name):
    path = f"/v1/accounts/{code(name)}/statement"
    return etree.fromstring(
        (await books.http.get(path, params=MARCH | {"format": "camt053"})).content
    )


async def test_a_statement_as_camt_053(march):
    def signed(document, tag):
        found = document.iterfind(f".//{{*}}{tag}")
        return [f"{each.findtext('{*}CdtDbtInd')} {each.findtext('{*}Amt')}" for each in found]

    document = await camt(march, "mina")
    assert signed(document, "Bal") == ["CRDT 100.00", "CRDT 70.05"]
    assert signed(document, "Ntry") == ["CRDT 0.05", "DBIT 30.00"]
    assert document.findtext(".//{*}AddtlNtryInf").strip() == "=cmd: Würth <&>"
    assert signed(await camt(march, "float"), "Bal") == ["DBIT 100.00", "DBIT 100.05"]


@pytest.mark.skipif(not XSD.exists(), reason="the ISO 20022 schemas are not beside this checkout")
async def test_camt_053_is_valid_against_the_standards_schema(march):
    long_name = "x" * 100
    await march.open(long_name)
    for name in ("mina", "float", long_name):
        etree.XMLSchema(etree.parse(XSD)).assertValid(await camt(march, name))


async def test_a_statement_that_cannot_be_made_says_why(books):
    ok(await books.http.post("/v1/assets", json={"code": "ETH", "decimals": 18}))
    await books.open("mina.ETH")
    for name, query, expected in [
        ("mina", {"from": "2024-02-01", "to": "2024-01-01"}, (422, "invalid_request")),
        ("mina", {"format": "camt053"}, (422, "invalid_request")),
        ("mina", {"from": "0"}, (422, "invalid_request")),
        ("mina", {"known_at": "2024-01-01T00:00:00"}, (422, "invalid_request")),
        ("mina.ETH", MARCH | {"format": "camt053"}, (422, "not_iso_currency")),
        ("nobody", {"format": "csv"}, (404, "not_found")),
    ]:
        response = await books.http.get(f"/v1/accounts/{code(name)}/statement", params=query)
        assert refusal(response) == expected, query


@pytest.mark.parametrize(
    "bad", [0, "0", "86400", "4102444800", "01/02/2024", "2024-02-30", "1899-12-31"]
)
async def test_a_number_is_never_taken_for_a_date_or_a_time(books, bad):
    assert (
        refusal(await books.transfer("float", "mina", "1", effective_date=bad))[1]
        == "invalid_request"
    )
    assert refusal(await books.hold("mina", "1", expires_at=bad))[1] == "invalid_request"

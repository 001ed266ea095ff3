"""An export is the books at one moment, and other programs agree with it."""

import csv
import json
import subprocess
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest
from beancount import loader
from beancount.core import data

from counterfoil.cli.exporting import snapshot
from counterfoil.cli.exporting.beancount import account_name
from counterfoil.cli.exporting.run import export_books
from counterfoil.cli.failure import Failure
from counterfoil.common.chart import normal_side
from counterfoil.ledger.accounts import control_store
from counterfoil.ledger.journals import rules
from support.basics import every_item, new_id, ok
from support.books import Books, code
from support.in_process import in_process
from support.moving import Importer

AWKWARD_CODES = [
    *("liability.ab.EUR", "liability.Ab.EUR", "liability.aB.EUR", "liability.1st.EUR"),
    *("liability.a_b.EUR", "liability.a-b.EUR", "liability._.EUR", "liability.-.EUR"),
    *("liability.ab.EUR.EUR", "liability.ab.eUR.EUR", "revenue.fee.EUR"),
]
AWKWARD_METADATA = {
    "note": '=HYPERLINK("x")\\ ; "quoted"\r\n' + "line\n" * 80 + "\t日本 \x1b",
    "Two Words": " 007 ",
    "filename": "+1",
    "id": "",
}


@pytest.fixture
async def awkward(books, database):
    async def post(path, **body):
        ok(await books.http.post(path, json=body))

    for asset, decimals in {"ETH": 18, "TRUE": 0}.items():
        await post("/v1/assets", code=asset, decimals=decimals)
    await books.open(*AWKWARD_CODES, "unused", metadata=AWKWARD_METADATA)
    await books.open(*(f"{n}.{c}" for n in ("float", "mina") for c in ("ETH", "TRUE", "KWD")))
    for number, account in enumerate(AWKWARD_CODES, 1):
        ok(await books.transfer("float", account, str(number), effective_date="1900-01-01"))
    amounts = {"ETH": "1.000000000000000001", "TRUE": "3", "KWD": "1.234"}
    lines = [
        f"{side}.{currency} {amount}"
        for currency, amount in amounts.items()
        for side in ("debit float", "credit mina")
    ]
    ok(await books.journal(*lines, effective_date="2999-12-31", metadata=AWKWARD_METADATA))
    # Omar was overdrawn under a floor that has since been raised.
    await post(f"/v1/accounts/{code('omar')}/floor", id=new_id(), floor="-5")
    ok(await books.reverse(ok(await books.transfer("omar", "mina", "5"))["id"]))
    await post(f"/v1/accounts/{code('omar')}/floor", id=new_id(), floor="0")
    await post(f"/v1/accounts/{code('omar')}/close", id=new_id())
    await post(f"/v1/accounts/{code('mina')}/freeze", id=new_id(), scope="debits")
    # With an id that the ledger derives, by somebody whose name a spreadsheet would run.
    headers = {"Idempotency-Key": "k", "Authorization": f"Bearer {database.token(subject='=1+1')}"}
    body = {"debit": code("float"), "credit": code("mina"), "amount": "9"}
    ok(await books.http.post("/v1/transfers", json=body, headers=headers))
    return books


async def state(http):
    fields = ("code", "posted", "floor", "status", "metadata")
    return [[a[field] for field in fields] for a in await every_item(http, "/v1/accounts")]


def bean_check(path):
    checker = Path(sys.executable).with_name("bean-check")
    return subprocess.run([checker, "--no-cache", path], capture_output=True, text=True)


async def test_a_csv_export_imports_into_empty_books_as_the_same_books(
    awkward, database, servers, tmp_path
):
    await export_books(database.target(), tmp_path / "out", "csv")
    files = sorted((tmp_path / "out").iterdir())
    with files[1].open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]
    async with servers.new_database() as empty, in_process(empty, "ledger") as other:
        importer = Importer(other.ledger, tmp_path)
        assert await importer.load(*files) == (0, 15)
        assert await state(other.ledger) == await state(awkward.http)
        journals = await every_item(other.ledger, "/v1/journals")
        assert AWKWARD_METADATA in [journal["metadata"] for journal in journals]
        assert await importer.load(*files) == (15, 0)
    assert await Importer(awkward.http, tmp_path).load(*files) == (15, 0)


async def test_an_export_with_only_ambiguous_amounts_needs_no_option(books, database, tmp_path):
    await books.open("float.KWD", "mina.KWD")
    await books.fund("mina.KWD", "1.234")
    await export_books(database.target(), tmp_path / "out", "csv")
    assert await Importer(books.http, tmp_path).load(tmp_path / "out/entries.csv") == (1, 0)


async def test_an_export_says_that_it_leaves_out_open_holds(books, database, tmp_path):
    await books.fund("mina", "10")
    ok(await books.hold("mina", "4.00"))
    exported = await export_books(database.target(), tmp_path / "out", "csv")
    assert exported.notes == ["Open holds, which an export leaves out: 1."]


async def test_beancount_accepts_an_export_and_finds_the_same_balances(awkward, database, tmp_path):
    path = tmp_path / "books.beancount"
    assert (await export_books(database.target(), path, "beancount")).notes == []
    checked = bean_check(path)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    directives, _, _ = loader.load_string(path.read_text("utf-8"))
    codes = {d.account: d.meta["code"] for d in directives if isinstance(d, data.Open)}
    journals = [d for d in directives if isinstance(d, data.Transaction)]
    sums = Counter()
    for posting in (posting for journal in journals for posting in journal.postings):
        sums[codes[posting.account]] += posting.units.number
    accounts = await state(awkward.http)
    assert len(codes) == len(accounts) == sum(isinstance(d, data.Balance) for d in directives)
    for account, posted, *_ in accounts:
        assert sums[account] == Decimal(posted) * (1 if normal_side(account) == "debit" else -1)
    meta = journals[-1].meta
    assert {"note": meta["note"]} | json.loads(meta["metadata"]) == AWKWARD_METADATA
    assert account_name("asset.float.bank.EUR") == "Assets:Float:Bank:EUR"
    # The assertions are exact: they notice one unit in the 18th decimal.
    path.write_text(path.read_text("utf-8").replace("0001 ~", "0002 ~"), "utf-8")
    assert bean_check(path).returncode == 1


async def test_sums_too_long_for_beancount_get_a_stated_tolerance(books, database, tmp_path):
    ok(await books.http.post("/v1/assets", json={"code": "SHIB", "decimals": 18}))
    await books.open("float.SHIB", "mina.SHIB", "omar.SHIB")
    large, sum = "987654321098765.123456789012345678", "987654321098765.123456789012345679"
    dust = "credit omar.SHIB 0.000000000000000001"
    ok(await books.journal(f"credit mina.SHIB {large}", dust, f"debit float.SHIB {sum}"))
    path = tmp_path / "books.beancount"
    (note,) = (await export_books(database.target(), path, "beancount")).notes
    assert "SHIB" in note and large in path.read_text("utf-8")
    checked = bean_check(path)
    assert checked.returncode == 0, checked.stdout + checked.stderr


async def test_what_is_posted_during_an_export_is_wholly_left_out(
    books, database, tmp_path, monkeypatch
):
    await books.fund("mina", "10")
    entries = snapshot.Snapshot.entries

    async def amid_writes(self):
        await books.fund("mina", "5")
        async for some in entries(self):
            await books.fund("omar", "5")
            yield some

    monkeypatch.setattr(snapshot.Snapshot, "entries", amid_writes)
    path = tmp_path / "books.beancount"
    await export_books(database.target(), path, "beancount")
    assert bean_check(path).returncode == 0
    assert "Mina:EUR  -10.00 ~ 0" in path.read_text() and "5.00" not in path.read_text()


@pytest.mark.parametrize("format", ["csv", "beancount"])
async def test_an_export_appears_whole_or_not_at_all(books, database, tmp_path, format):
    await books.fund("mina", "10")

    def fail(*_):
        assert not (tmp_path / "out").exists()
        raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        await export_books(database.target(), tmp_path / "out", format, fail)
    assert list(tmp_path.iterdir()) == []
    await export_books(database.target(), tmp_path / "out", format)
    with pytest.raises(Failure, match="already exists"):
        await export_books(database.target(), tmp_path / "out", format)


async def test_books_with_what_is_no_longer_allowed_still_export_and_import(
    books, database, servers, tmp_path, monkeypatch
):
    suspense, far = "liability.suspense.EUR", {"effective_date": "2999-01-01"}
    await books.open(suspense, "ana")
    await books.fund("mina", "10")
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(rules, "check_two_accounts", lambda _: None)
        earlier_release.setattr(control_store, "is_system_account", lambda _: False)
        for amount in ("0.01", "5"):
            ok(await books.transfer("mina", "mina", amount))
        ok(await books.control("close", suspense))
    ok(await books.reverse(ok(await books.transfer("float", "omar", "7", **far))["id"]))
    ok(await books.control("floor", "ana", floor=None))
    ok(await books.transfer("float", "ana", "3", **far))
    ok(await books.transfer("ana", "mina", "3"))
    ok(await books.control("floor", "ana", floor="0"))
    await export_books(database.target(), tmp_path / "out", "csv")
    files = sorted((tmp_path / "out").iterdir())
    async with servers.new_database() as empty, in_process(empty, "ledger") as other:
        importer, imported = Importer(other.ledger, tmp_path), Books(other.ledger)
        assert await importer.load(*files) == (0, 7)
        for name in ("float", "mina", "omar", "ana"):
            assert await imported.funds(name) == await books.funds(name)
        assert (await imported.account(suspense))["status"] == "open"
        assert await importer.load(*files) == (7, 0)

"""What `import` reads, and what it refuses before it writes anything."""

from datetime import date
from zipfile import ZIP_DEFLATED, ZipFile

import pytest
from openpyxl import Workbook

from support.basics import every_item, new_id, ok
from support.books import code
from support.moving import Importer

CLEAN = """
    date,debit,credit,amount,description
    2024-01-31,@float,@mina,1200.50,Café
    2024-02-01,@mina,@omar,0.30,
    2024-02-01,@mina,@omar,0.30,
"""
RESAVED = {
    "german.csv": """
        \ufeffBuchungen 2024;;;;

        Amount ;DATE;Debit;Credit;Memo;Checked by
        1.200,50;31.01.2024;Asset.float.bank.eur;@mina;Cafe\u0301;x
        ;;;;
        0,3;01.02.2024;@mina;@omar
        0,3;01.02.2024;@mina;@omar
        1.201,10;Total
    """,
    "lines.jsonl": """
        {"date":"2024-01-31","debit":"@float","credit":"@mina","amount":1200.5,"memo":"Café"}

        {"Date":"1 Feb 2024","debit":"@mina","credit":"@omar","amount":"0.30"}
        {"date":"2024-02-01","entries":[{"account":"@omar","direction":"CR","amount":0.3},\
{"account":"@mina","direction":"Debit","amount":0.3}]}
    """,
}


@pytest.fixture
def importer(books, tmp_path):
    return Importer(books.http, tmp_path)


async def test_the_same_data_saved_in_other_ways_is_the_same_journals(books, importer):
    assert await importer.load(CLEAN) == (0, 3)
    book = Workbook()
    book.active.append(["History"])
    book.active.append(["Date", "Debit", "Credit", "Amount", "Description"])
    book.active.append([date(2024, 1, 31), code("float"), code("mina"), 1200.5, "Café"])
    for _ in range(2):
        book.active.append([date(2024, 2, 1), code("mina"), code("omar"), 0.1 + 0.2])
    book.save(importer.folder / "book.XLSX")
    tabs = importer.file(CLEAN, "tabs.tsv")
    tabs.write_text(tabs.read_text("utf-8").replace(",", "\t"), "utf-8")
    files = [importer.file(text, name) for name, text in RESAVED.items()]
    for file in (*files, tabs, importer.folder / "book.XLSX"):
        assert await importer.load(file) == (3, 0), file
    windows = importer.file(CLEAN, "windows.csv", "cp1252")
    assert "--encoding cp1252" in (await importer.problems(windows))[0]
    assert await importer.load(windows, encoding="cp1252") == (3, 0)
    assert await books.balances("mina", "omar") == ["1199.90", "0.60"]


async def test_entries_may_be_signed_or_directed_or_in_two_columns(books, importer):
    signed = """
        journal,date,account,amount
        007,2024-03-01,@float,10
        007,2024-03-01,@mina,-7.5
        007,2024-03-01,@omar,-2.5
    """
    directed = """
        journal,date,account,direction,amount
        7.0,2024-03-01,@omar,CREDIT,2.50
        7.0,2024-03-01,@mina,Cr,7.50
        7.0,2024-03-01,@float,debit,10
    """
    columns = """
        Journal No,Date,Account,Debit,Credit
        7,2024-03-01,@float,10.00,0.00
        ,,@mina,,7.50
        ,,@omar,,2.50
        Total,,,10.00,10.00
    """
    assert [await importer.load(f) for f in (signed, directed, columns)] == [(0, 1), (1, 0), (1, 0)]
    assert await books.balances("float", "mina", "omar") == ["10.00", "7.50", "2.50"]


async def test_accounts_and_balances_go_in_before_history_whatever_the_order(books, importer):
    accounts = """
        code,type,currency,decimals,floor,metadata.tier
        customer.ada,Liability,eur,,-50,gold
        vault,ASSETS,eth,18,,
    """
    balances = """
        account,opening balance
        @ada,20.00
        asset.vault.ETH,1.000000000000000001
    """
    files = [
        importer.file("date,debit,credit,amount\n2024-01-02,@ada,@mina,70"),
        importer.file(balances, "balances.csv"),
        importer.file(accounts, "accounts.csv"),
    ]
    assert "--opening-date" in (await importer.problems(*files))[0]
    opening = {"opening_date": date(2023, 12, 31)}
    assert await importer.load(*files, check=True, **opening) == (0, 0)
    assert len(await every_item(books.http, "/v1/accounts")) == 3
    assert await importer.load(*files, **opening) == (0, 3)
    ada = await books.account("ada")
    assert (ada["posted"], ada["floor"], ada["metadata"]) == ("-50.00", "-50.00", {"tier": "gold"})
    assert await books.balances("equity.opening.ETH") == ["1.000000000000000001"]
    then = ok(await books.http.get(f"/v1/accounts/{code('ada')}?on=2023-12-31"))
    assert then["posted"] == "20.00"
    importer.file(balances.replace("20.00", "25.00"), "balances.csv")
    (problem,) = await importer.problems(*files, **opening)
    assert problem.startswith("2: it was imported before with another date, account or amount")


async def test_every_bad_row_is_named_and_nothing_is_written(books, importer):
    problems = await importer.problems("""
        id,date,debit,credit,amount
        a,2024-01-01,@float,@mina,10.00
        a,2024-01-01,@float,@mina,10.00
        b,2024-01-01,@float,@mina,1.005
        c,2024-02-30,@float,@mina,1
        d,2024-01-01,@float,@nobody,1
        e,2024-01-01,@float,@mina.JPY,1
        f,2024-01-01,@float,@mina,1,200.50
        g,2024-01-01,@float,@mina,-1
        h,2024-01-01,"@float,@mina,1
    """)
    said = [
        "3: the id 'a' was already used on row 2",
        "4: '1.005' has more than the 2 decimals",
        "5: '2024-02-30' is not a date",
        f"6: there is no account {code('nobody')}",
        f"7: {code('float')} and {code('mina.JPY')} are in different",
        "8: it has 6 cells and the header has 5",
        "9: the amount '-1' must be more than zero",
        "10: a quote is misplaced or left open",
    ]
    assert [p[: len(start)] for p, start in zip(problems, said, strict=True)] == said
    assert await importer.problems("journal,account,amount\nj,@float,10\nj,@mina,-9.99") == [
        "2: journal 'j' does not balance: EUR debits exceed credits by 0.01"
    ]
    assert await books.balances("mina") == ["0.00"]


async def test_floors_holds_and_statuses_are_checked_in_order_from_the_ledger(books, importer):
    await books.open("shut", "cold")
    await books.fund("mina", "10")
    await books.fund("cold", "10")
    for path, body in {
        "/v1/holds": {"account": code("mina"), "amount": "4"},
        f"/v1/accounts/{code('shut')}/close": {},
        f"/v1/accounts/{code('cold')}/freeze": {"scope": "debits"},
    }.items():
        ok(await books.http.post(path, json={"id": new_id()} | body))
    assert await importer.problems("""
        debit,credit,amount
        @mina,@omar,6
        @mina,@omar,1
        @float,@mina,50
        @float,@shut,1
        @float,@cold,1
        @cold,@mina,1
    """) == [
        f"3: {code('mina')} would be 1.00 under its floor",
        f"5: {code('shut')} is closed",
        f"7: {code('cold')} is frozen for debits",
    ]


async def test_a_file_past_a_limit_or_of_another_kind_is_refused(importer):
    with ZipFile(importer.folder / "bomb.xlsx", "w", ZIP_DEFLATED) as bomb:
        bomb.writestr("xl/worksheets/sheet1.xml", b" " * 20 * 2**20)
    header = "debit,credit,amount\n"
    for file, said in {
        importer.folder / "bomb.xlsx": "it unpacks to 20 MiB",
        importer.folder / "absent.csv": "no such file",
        importer.file(header, "text.xlsx"): "not a readable xlsx",
        importer.file(header + "x" * 500_000, "cell.csv"): "too long",
        importer.file(header + "x," * 2**20, "line.csv"): "a line has more than",
        importer.file("[" * 100_000, "deep.jsonl"): "one JSON object",
        importer.file("from,to,sum\na,b,1", "other.csv"): "no header row",
    }.items():
        (problem,) = await importer.problems(file)
        assert said in problem

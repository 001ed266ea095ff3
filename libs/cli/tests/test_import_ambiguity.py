"""A file that could be read in two ways is posted as it was meant, or refused."""

import json
from datetime import date

import pytest
from openpyxl import Workbook

from counterfoil.cli.importing import earlier, summary
from counterfoil.cli.importing import ledger as importing_ledger
from support.basics import every_item, ok
from support.books import code
from support.moving import Importer

OPENING = {"opening_date": date(2023, 12, 31)}


@pytest.fixture
def importer(books, tmp_path):
    return Importer(books.http, tmp_path)


@pytest.fixture(params=["read through", "too large to read through"])
async def any_ledger(request, books, monkeypatch):
    if request.param != "read through":
        monkeypatch.setattr(importing_ledger, "PAGE", 1)
        monkeypatch.setattr(earlier, "_LEAST_PAGES", 1)
    await books.fund("omar", "1")


@pytest.mark.parametrize("total", ["amount", "Amount"])
async def test_an_entrys_amount_wins_over_its_journals(books, importer, total):
    lines = ("@float debit 97", "@float debit 3", "@mina credit 80", "@omar credit 20")
    keys = ("account", "direction", "amount")
    entries = [dict(zip(keys, line.split(), strict=True)) for line in lines]
    await importer.load(importer.file(json.dumps({total: "100.00", "entries": entries}), "a.jsonl"))
    assert await books.balances("float", "mina", "omar") == ["100.00", "80.00", "20.00"]


async def test_two_keys_for_one_thing_are_refused(importer):
    line = {"date": "2024-01-01", "effective_date": "2024-02-02"}
    line |= {"debit": "@float", "credit": "@mina", "amount": "1"}
    assert await importer.problems(importer.file(json.dumps(line), "a.jsonl")) == [
        "1: the keys 'date' and 'effective_date' both give the date; rename one"
    ]


async def test_the_date_has_other_names_which_yield_to_the_plain_one(books, importer):
    rows = ",debit,credit,amount\n2024-01-31,2024-02-02,@float,@mina,1"
    assert await importer.load("Booking Date,Value Date" + rows) == (0, 1)
    assert await importer.load("date,posting_date" + rows) == (1, 0)
    (journal,) = await every_item(books.http, "/v1/journals")
    assert journal["effective_date"] == "2024-01-31"


@pytest.mark.parametrize(
    ("name", "cell"), [("valueDate", "45322"), ("Tag", "31.01.2024"), ("When", "1/31/24")]
)
async def test_dates_that_would_be_left_out_are_a_problem(importer, name, cell):
    (problem,) = await importer.problems(f"{name},debit,credit,amount\n{cell},@float,@mina,1")
    assert f"the column '{name}' seems to hold dates" in problem


async def test_a_file_without_dates_or_ids_is_new_only_from_a_new_source(books, importer):
    rent = "debit,credit,amount,updated by\n@float,@mina,10,ada"
    await importer.load(rent)
    said = list(summary.lines(await importer.run(rent)))
    assert "Journals: 1. Already in the ledger: 1. Posted: 0." in said
    assert await importer.load(rent, source="2024-02") == (0, 1)
    assert await books.balances("mina") == ["20.00"]


async def test_a_trial_balance_takes_its_sides_from_debit_and_credit(books, importer):
    header = "Account,Debit,Credit,Balance\n"
    for row in ("revenue.t.EUR,,100.00,-90.00", "revenue.t.EUR,,,-100.00"):
        (problem,) = await importer.problems(header + row, **OPENING)
        assert "is not what its debit and credit give" in problem
    rows = "revenue.t.EUR,,100.00,-100.00\nrevenue.u.EUR,,7.00,7.00\nasset.t.EUR,5.00,,"
    await importer.load(header + rows, **OPENING)
    balances = await books.balances("revenue.t.EUR", "revenue.u.EUR", "asset.t.EUR")
    assert balances == ["100.00", "7.00", "5.00"]


async def test_the_same_row_on_two_sheets_is_two_journals(books, importer):
    book = Workbook()
    for sheet in (book.active, book.create_sheet()):
        sheet.append(["date", "debit", "credit", "amount"])
        sheet.append([date(2024, 1, 31), code("float"), code("mina"), 10])
    files = [importer.folder / name for name in ("book.xlsx", "copy.xlsx")]
    for file in files:
        book.save(file)
    assert await importer.load(*files) == (0, 2)
    assert await importer.load(files[0]) == (2, 0)
    assert await books.balances("mina") == ["20.00"]


async def test_a_row_with_an_id_that_the_ledger_derived_is_found(books, importer, any_ledger):
    body = {"debit": code("float"), "credit": code("mina"), "amount": "10"}
    posted = ok(await books.http.post("/v1/transfers", json=body, headers={"Idempotency-Key": "k"}))
    assert posted["id"][14] == "8"
    assert await importer.load(f"id,debit,credit,amount\n{posted['id']},@float,@mina,10") == (1, 0)
    assert await books.balances("mina") == ["10.00"]


async def test_an_opening_balance_cannot_be_edited_to_nothing(importer, any_ledger):
    balances = "account,balance\n@omar,0\nasset.till.EUR,"
    assert await importer.load(balances + "100.00", **OPENING) == (0, 1)
    for nothing in ("0.00", ""):
        (problem,) = await importer.problems(balances + nothing, **OPENING)
        assert problem.startswith("3: it was imported before with another date, account or amount")


async def test_an_account_is_not_opened_again_in_another_letter_case(importer):
    await importer.load("account,balance\nasset.o2.EUR,5.00", **OPENING)
    (problem,) = await importer.problems("account,balance\nASSET.O2.EUR,5.00", **OPENING)
    assert problem.startswith("2: asset.O2.EUR differs only in letter case from asset.o2.EUR")


async def test_codes_that_differ_in_letter_case_may_be_opened_together(books, importer):
    await importer.load("account,balance\nasset.o2.EUR,5.00\nasset.O2.EUR,7.00", **OPENING)
    assert await books.balances("asset.o2.EUR", "asset.O2.EUR") == ["5.00", "7.00"]

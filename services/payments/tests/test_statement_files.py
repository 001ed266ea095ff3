"""Reading banks' statements, with no stack."""

import csv
import io
import json
import subprocess
import sys
import tracemalloc
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pytest

from counterfoil.common.errors import Problem
from counterfoil.ledger.history import statement_camt, statement_csv
from counterfoil.payments.statements import camt
from counterfoil.payments.statements.inspection import inspect
from counterfoil.payments.statements.model import Entry, Profile, Statement
from counterfoil.payments.statements.reading import read

SAMPLES = Path(__file__).parents[4] / "shared" / "bank-files"

DEFECTS = {
    "camt.053/goldman-us-v02.xml": ["does not add up", "an entry is in EUR", "counts 14 entries"],
    "camt.053/genkgo-v08.xml": ["the closing balance is in SEK"],
    "mt940/postfinance.sta": ["a difference of 0.20"],
    "mt940/raiffeisen-hu.sta": ["a difference of 1123264.00", "letters look wrong"],
    "csv/postfinance.csv": ["row 8: the statement does not add up"],
    "csv/stripe-payments.csv": ["read as money in", "fees of 4.78 CAD are not counted"],
}
MT940 = """{1:F01BANKDEFFAXXX}{2:O940}{4:
:20:S1
:25:DE89370400440532013000
:28C:7/1
:60F:D231229EUR1000,
:61:2312310102CR1234,5NTRFPAY-1//B1
:86:166?00GUTSCHRIFT?20EREF+PAY-0000?210001?22SVWZ+Invoice 1?32Mül
ler?33 GmbH
:61:240102RC34,50NTRFNONREF//B2
:86:/EREF/PAY-2/NAME/Zoë/REMI/USTD//sent at 09
:20:15/
:61:240103EC5,00NTRFNONREF
:62F:C240103EUR200,00
-}
"""
CSV = """Date,Reference,Name,Amount,Currency,Balance
2024-01-05,000123,Müller,1234.50,EUR,2234.50
2024-01-13,PAY-2,Total,-800.00,EUR,1434.50
"""


def items(text, **profile):
    data = text if isinstance(text, bytes) else text.encode()
    found = list(read(io.BytesIO(data), Profile(**profile)))
    return [[each for each in found if isinstance(each, kind)] for kind in (Entry, Statement)]


def amounts(text, **profile):
    return [entry.amount for entry in items(text, **profile)[0]]


def balances(text, **profile):
    return [(each.opening, each.closing, each.adds_up) for each in items(text, **profile)[1]]


def refusal(text, **profile):
    with pytest.raises(Problem) as caught:
        items(text, **profile)
    assert caught.value.code == "invalid_statement"
    return caught.value.detail


def money(amount):
    side = "DBIT" if amount.startswith("-") else "CRDT"
    return f'<Amt Ccy="EUR">{amount.lstrip("-")}</Amt><CdtDbtInd>{side}</CdtDbtInd>'


def balance(type, amount):
    return f"<Bal><Tp><CdOrPrtry><Cd>{type}</Cd></CdOrPrtry></Tp>{money(amount)}</Bal>"


def ntry(amount, *details, status="BOOK", more=""):
    inner = "".join(
        f"<TxDtls><Refs><MsgId>M</MsgId><EndToEndId>{id}</EndToEndId></Refs>"
        f'<AmtDtls><TxAmt><Amt Ccy="EUR">{share}</Amt></TxAmt></AmtDtls></TxDtls>'
        for id, share in details
    )
    return (
        f"\n<Ntry>{money(amount)}{more}<Sts><Cd>{status}</Cd></Sts><BookgDt>"
        f"<DtTm>2024-01-05T23:30:00-05:00</DtTm></BookgDt><NtryDtls>{inner}</NtryDtls></Ntry>"
    )


def stmt(*parts, account="A1"):
    return f"<Stmt><Id>S</Id><Acct><Id><IBAN>{account}</IBAN></Id></Acct>{''.join(parts)}</Stmt>"


def document(*statements):
    space = "urn:iso:std:iso:20022:tech:xsd:camt.053.001.08"
    body = f"<BkToCstmrStmt>{''.join(statements)}</BkToCstmrStmt>"
    return f'<Envelope><Document xmlns="{space}">{body}</Document></Envelope>'


@pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample bank files are absent")
def test_each_sample_gives_its_manifests_totals_and_only_its_real_defects():
    with (SAMPLES / "manifest.tsv").open() as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    rows = [row for row in rows if row["file"].startswith(("camt", "mt940", "csv"))]
    assert {row["file"] for row in rows} > set(DEFECTS)
    for row in rows:
        name = row["file"]
        found = inspect(io.BytesIO((SAMPLES / name).read_bytes()))
        assert found.format == (row["version"] or name.split("/")[0])
        assert (found.entries, len(found.statements)) == (
            int(row["entries"]),
            int(row["statements"]),
        )
        stated = [row[key].split("|") for key in ("currency", "total_credits", "total_debits")]
        assert {code: [*map(Decimal, sums.values())] for code, sums in found.totals.items()} == {
            code: [*map(Decimal, sums)] for code, *sums in zip(*stated, strict=True)
        }, name
        for problem, cause in zip(found.problems, DEFECTS.get(name, []), strict=True):
            assert cause in problem
        for end in ("opening", "closing"):
            if row[end] and (name, end) != ("camt.053/genkgo-v08.xml", "closing"):
                given = [Decimal(statement[end]) for statement in found.statements]
                assert given == [*map(Decimal, row[end].split("|"))], name
        if (verdicts := row["opening_plus_entries_eq_closing"]) != "n.a.":
            given = [statement["adds_up"] for statement in found.statements]
            assert given == [verdict == "yes" for verdict in verdicts.split("|")], name


def test_a_batched_line_is_counted_once_and_holds_its_two_payments():
    batch = ntry("429.56", ("E1", "329.56"), ("E2", "100"))
    text = document(stmt(balance("PRCD", "0"), balance("CLBD", "429.56"), batch))
    (entry,), (statement,) = items(text)
    assert (entry.amount, entry.references, statement.adds_up) == ("429.56", ("M",), True)
    assert [(each.amount, each.references) for each in entry.details] == [
        ("329.56", ("E1", "M")),
        ("100.00", ("E2", "M")),
    ]
    assert inspect(io.BytesIO(text.encode())).totals["EUR"]["credits"] == "429.56"
    (entry,), (statement,) = items(text.replace(">100<", ">99<"))
    assert entry.details == ()
    assert (
        "line 2: the entry is of 429.56 and its details add up to 428.56" in statement.problems[0]
    )


def test_camt_keeps_a_reversals_sign_leaves_out_what_is_pending_and_joins_pages():
    reversal = ntry("-5", ("NOTPROVIDED", "5"), more="<RvslInd>true</RvslInd>")
    first = stmt(balance("OPBD", "-1"), balance("CLBD", "-6"), reversal, ntry("9", status="PDNG"))
    page = "<StmtPgntn><PgNb>2</PgNb></StmtPgntn>" + balance("ITBD", "1") + balance("ITBD", "4")
    text = document(first, stmt(page, ntry("2"), account="A2"))
    entries, statements = items(text)
    assert [(e.statement, e.account, e.amount, e.reversal, e.references) for e in entries] == [
        (0, "A1", "-5.00", True, ("M",)),
        (1, "A2", "2.00", False, ()),
    ]
    assert entries[0].booked == date(2024, 1, 5)
    assert [(each.pending, each.page) for each in statements] == [(1, None), (0, 2)]
    assert balances(text) == [("-1.00", "-6.00", True), ("1.00", "4.00", False)]


def test_mt940_reads_signs_years_and_narratives_however_it_was_saved():
    entries, (statement,) = items(MT940)
    assert [(e.amount, e.reversal, e.bank_reference, e.references) for e in entries] == [
        ("1234.50", False, "B1", ("PAY-00000001", "PAY-1")),
        ("-34.50", True, "B2", ("PAY-2",)),
    ]
    assert [(e.counterparty, e.remittance) for e in entries] == [
        ("Müller GmbH", "Invoice 1"),
        ("Zoë", "sent at 09:20:15"),
    ]
    assert (entries[0].value, entries[0].booked) == (date(2023, 12, 31), date(2024, 1, 2))
    assert (statement.sequence, statement.page, statement.pending) == (7, 1, 1)
    assert balances(MT940) == [("-1000.00", "200.00", True)]
    saved = [MT940.replace("\n", end) for end in ("\r\n", "\r", " \n")]
    saved += [MT940.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "cp1252")]
    assert all(items(text) == [entries, [statement]] for text in saved)
    assert items(MT940.encode("cp850"), encoding="cp850")[0] == entries


def test_a_broken_file_is_refused_with_its_place_and_cause():
    good = document(stmt(ntry("1.50")))
    causes = {
        good[:-30]: "cut short",
        good.replace("1.50", "1,50"): "line 2: in Ntry, Amt must be one amount",
        good.replace("1.50", "1.505"): "more than the 2 decimals of EUR",
        good.replace("<Sts>", money("2") + "<Sts>"): "Amt must be one amount",
        good.replace("CRDT", "CR"): "CdtDbtInd must be CRDT or DBIT",
        good.replace("BOOK", "DONE"): "Sts must be",
        good.replace("01-05", "13-05"): "is not a date",
        good.replace("IBAN", "Other"): "must name one account",
        good.replace("BkToCstmrStmt", "BkToCstmrAcctRpt"): "camt.052 message, not camt.053",
        document(): "holds no statement",
        MT940[: MT940.index(":62F:")]: "line 2: the statement that begins here has no closing",
        MT940 + ":20:S2\n": "line 15: the statement that begins here has no closing",
        MT940.replace("1234,5", "1.234,5"): "line 6: in :61:",
        MT940.replace("240102RC", "241302RC"): "1302 is not a month and a day",
        MT940.replace(":60F:", ":6F:"): "no opening balance",
        CSV.replace("1234.50", "1234,50"): "row 2: it has 7 cells",
        CSV.replace("-800.00", "n/a"): "row 3: 'n/a' is not an amount",
        CSV.replace("2024-01-05", ""): "row 2: the date is missing",
        CSV.replace("000123", "1.23457E+15"): "how a spreadsheet shortens",
        CSV + "2024-01-14,PAY": "row 4: it has a date and no amount",
        CSV.replace("PAY-2", '"PAY-2'): "a quote is misplaced",
        "%PDF-1.7": "is a PDF",
        "": "the file is empty",
    }
    for text, cause in causes.items():
        assert cause in refusal(text)


def test_a_csv_gives_the_same_however_its_bank_lays_it_out():
    header, *rows = CSV.splitlines(keepends=True)
    layouts = [
        CSV,
        CSV.encode("utf-16"),
        "Statement for January\n\n" + header + "".join(reversed(rows)) + "\nTotal,,,434.50\nEnd",
        "Buchungstag;Referenz;Name;Umsatz (EUR);S/H;Saldo\n"
        "05.01.2024;'000123;Mu\u0308ller;1.234,50;H;2.234,50\n"
        "13.01.2024;PAY-2;Total;800,00;S;1.434,50\n",
        "Posted\tRef\tPayee\tPaid out\tPaid in\tCcy\tStatus\n"
        "\t\tClosing balance\t\t1,434.50\teur\n\t\tOpening balance\t\t1,000.00\n"
        '01/05/2024\t="000123"\tMüller\t0.00\t1,234.50\teur\tPosted\n'
        "01/13/2024\tPAY-2\tTotal\t800\t\teur\tPosted\n01/14/2024\tPAY-3\tX\t5\t\teur\tPending\n",
        "Type,Date,Ref,Name,Amount,Balance\nCR,5 Jan 2024,000123,Müller,€1234.50,2234.50 CR\n"
        "DR,13 Jan 2024,PAY-2,Total,€800,1434.50 CR\n",
    ]
    for text in layouts:
        entries, (statement,) = items(text)
        assert sorted((e.booked.day, e.amount, e.references, e.counterparty) for e in entries) == [
            (5, "1234.50", ("000123",), "Müller"),
            (13, "-800.00", ("PAY-2",), "Total"),
        ]
        assert (statement.currency, statement.problems) == ("EUR", ())
        assert balances(text) == [("1000.00", "1434.50", True)]


def test_what_a_csv_leaves_open_is_asked_for_and_a_profile_settles_it():
    day = "2024-01-05"
    kinds = {"columns": {"direction": "Type"}, "credit_words": ["Sale"], "debit_words": ["Refund"]}
    cases = [
        (f"Date;Amount\n{day};1.234", {"decimal": "comma"}, ["1234.00"]),
        ("Date,Amount\n01/02/2024,1", {"dates": "mdy"}, ["1.00"]),
        ("Date,Amount\n01.02.2024,1", {"dates": "mdy"}, ["1.00"]),
        ("Datum;Betrag\n01.02.2024;1\n01/03/2024;1", {"dates": "dmy"}, ["1.00"] * 2),
        ("Date,Amount\n24.01.05,1", {"dates": "ymd"}, ["1.00"]),
        (f"When,Net\n{day},1", {"columns": {"date": "when", "amount": "Net"}}, ["1.00"]),
        (f"Date,Amount,Betrag\n{day},1,2", {"columns": {"amount": "Betrag"}}, ["2.00"]),
        (f"Date,Credit,Gone\n{day},,2\n{day},1", {"columns": {"debit": "Gone"}}, ["-2.00", "1.00"]),
        (f"Date,Amount,Type\n{day},1,Sale\n{day},2,Refund", kinds, ["1.00", "-2.00"]),
        (f"Date,Debit,Credit\n{day},1\n{day},-2", {"positive": "debit"}, ["-1.00", "2.00"]),
        (f"Date,Amount\n{day},1\n{day},2 CR", {"positive": "debit"}, ["-1.00", "2.00"]),
        (f"Date,Amount,Saldo\n{day},1,9\n{day},2,7", {"positive": "debit"}, ["-1.00", "-2.00"]),
        (f"Date,Amount,State\n{day},1,Fine\n{day},2,Held", {"booked_words": ["fine"]}, ["1.00"]),
        (f"Date,IBAN,Amount\n{day},A,1\n{day},B,1", {"columns": {"account": None}}, ["1.00"] * 2),
    ]
    for text, profile, expected in cases:
        assert f'"{next(iter(profile))}"' in refusal(text, currency="EUR"), text
        assert amounts(text, currency="EUR", **profile) == expected
    assert '"currency"' in refusal(f"Date,Amount\n{day},1")


def test_what_is_read_on_an_assumption_says_so():
    def problems(text, **profile):
        return " ".join(items(text, currency="EUR", **profile)[1][0].problems)

    head, day = "Date,Name,Amount,Memo\n", "2024-01-05"
    spending = f"{head}{day},A,1,\n{day},B,2,\n"
    assert "all are read as money in" in problems(spending)
    assert not problems(spending, positive="credit")
    assert not problems(f"{head}{day},A,+1,\n")
    assert not problems(f"Date,Amount,Balance\n{day},1,5\n{day},2,7\n")

    signed = f"{head}{day},A,-1,\n{day},B,-2,\n"
    assert amounts(f"{signed}{day},Total,-3,", currency="EUR") == ["-1.00", "-2.00"]
    assert "row 4: it has a date, and is left out" in problems(f"{signed}{day},Total,-3,")
    assert len(amounts(f"{signed}{day},Total,-4,", currency="EUR")) == 3
    assert "row 4: it is the last" in problems(f"{signed}{day},C,-12")
    assert not problems(f"{signed}{day},C,-12\n{day},D,-1,")

    for name, encoding in (("Michał Wałęsa", "cp1250"), ("Иванов", "cp1251"), ("Müller", "cp850")):
        saved = f"{head}{day},{name},-1,".encode(encoding)
        assert "line 2: the file is not UTF-8" in problems(saved)
        assert not problems(saved, encoding=encoding)
    assert not problems(f"{head}{day},Zoë O\u2019Neil,-1,Größe 5 m² „São“ £5".encode("cp1252"))
    (entry,), _ = items("Buchungstag,Betrag\n01.02.2024,-1", currency="EUR")
    assert entry.booked == date(2024, 2, 1)


def test_a_csv_checks_the_balance_of_each_account_and_counts_fees_only_when_told_to():
    text = (
        "Account,Date,Amount,Fee,Currency,Balance\nA,2024-01-01,10,1,JPY,9\n"
        "B,2024-01-01,-1.5,,KWD,0\nA,2024-01-02,20,2,JPY,27\nB,2024-01-02,1,,KWD,1\n"
    )
    first, second = items(text)[1]
    assert first.problems[0].startswith("row 4: the statement does not add up: the balance is 27")
    assert "fees of 3 JPY are not counted" in first.problems[1]
    assert (second.account, second.opening, second.adds_up) == ("B", "1.500", True)
    assert amounts(text, columns={"fee": "Fee"}) == ["10", "-1", "-1.500", "20", "-2", "1.000"]
    assert balances(text, columns={"fee": "Fee"})[0] == ("0", "27", True)
    there_and_back = "Date,Amount,Balance\n2024-01-01,10,110\n2024-01-01,-10,100"
    assert balances(there_and_back, currency="EUR") == [(None, None, True)]
    assert (
        "row 2: it has a date and no amount" in items(CSV.replace("1234.50", ""))[1][0].problems[0]
    )


@pytest.mark.parametrize("debit_normal", [False, True])
async def test_the_ledgers_own_statements_read_alike_in_both_formats(debit_normal):
    day, now = date(2024, 1, 5), datetime.now(UTC)
    past = SimpleNamespace(
        code="a", currency="EUR", decimals=2, version=2, debit_normal=debit_normal
    )
    period = SimpleNamespace(past=past, opening=100, closing=850, first_day=day, last_day=day)
    up, down = ("debit", "credit") if debit_normal else ("credit", "debit")
    shared = {"effective_date": day, "kind": "transfer", "recorded_at": now, "metadata": {"a": "b"}}

    async def steps():
        yield [
            SimpleNamespace(
                direction=way, amount=size, balance=after, version=1, journal="j", **shared
            )
            for way, size, after in ((up, "10.00", "11.00"), (down, "2.50", "8.50"))
        ]

    more, less = ("-", "") if debit_normal else ("", "-")
    for chunks in (
        statement_camt.render(period, steps(), UTC),
        statement_csv.render(period, (None, day), steps()),
    ):
        text = "".join([chunk async for chunk in chunks])
        assert amounts(text) == [f"{more}10.00", f"{less}2.50"]
        assert balances(text) == [(f"{more}1.00", f"{more}8.50", True)]


def test_a_long_statement_is_read_without_keeping_what_has_been_read(monkeypatch):
    def peak(head, row, count, tail):
        source = io.BytesIO((head + row * count + tail).encode())
        tracemalloc.start()
        try:
            assert sum(1 for _ in read(source)) == count + 1
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    words = "x" * 500
    for head, row, tail in (
        ("Date,Amount,Ccy,Memo\n", f"2024-01-05,1,EUR,{words}\n", ""),
        (":25:A\n:60F:C240101EUR0,\n", f":61:240105C0,NTRF\n:86:{words}\n", ":62F:C240105EUR0,"),
    ):
        assert peak(head, row, 3000, tail) < 1.2 * peak(head, row, 1000, tail)
    held, entry = [], camt._Page.entry

    def watched(self, element, parent, parts):
        held.append(len(parent))
        return entry(self, element, parent, parts)

    monkeypatch.setattr(camt._Page, "entry", watched)
    batch = ntry("10000", *[("E", "1")] * 10_000)
    assert len(batch) > 1 << 20
    assert len(items(document(stmt(batch, ntry("1") * 2000)))[0][0].details) == 10_000
    assert max(held) < 300
    monkeypatch.setattr(camt, "MOST_DETAILS", 100)
    with pytest.raises(Problem, match="a batch has more than 100 payments"):
        items(document(stmt(batch)))


def test_the_command_reads_a_statement_with_a_profile(tmp_path):
    def run(*options):
        command = [sys.executable, "-m", "counterfoil.cli", "inspect", "file.csv", *options]
        done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
        return done.returncode, done.stdout

    (tmp_path / "file.csv").write_text("Date,Amount,Currency,Balance\n01/02/2024,-5,EUR,7\n")
    (tmp_path / "profile.json").write_text('{"dates": "dmy"}')
    code, printed = run("--json")
    assert (code, json.loads(printed)["totals"]) == (1, {})
    assert '"dates"' in json.loads(printed)["problems"][0]
    code, printed = run("--profile", "profile.json")
    assert code == 0
    assert all(word in printed for word in ("2024-02-01", "12.00", "5.00"))
    for saved, cause in {
        b"{": "JSON",
        b'{"date": 1}': "date",
        b'{"encoding": "hex"}': "cp",
    }.items():
        (problem,) = inspect(io.BytesIO(CSV.encode()), saved).problems
        assert problem.startswith("the profile: ")
        assert cause in problem

"""Reading bank files with no stack."""

import csv
import io
import json
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from counterfoil.cli.sandbox.bank import messages
from counterfoil.cli.sandbox.bank.model import Entry, TransferKind
from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.common.settings import Settings
from counterfoil.payments.iso20022.amounts import plain
from counterfoil.payments.iso20022.inspection import inspect
from counterfoil.payments.iso20022.latin import transliterate
from counterfoil.payments.iso20022.reading import Document
from counterfoil.payments.rails.bank.composing import Composer
from counterfoil.payments.rails.model import Instruction, Parties, Party
from support.bank_rail import returned, transfer, transfers
from support.basics import new_id

SAMPLES = Path(__file__).parents[4] / "shared" / "bank-files"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the sample bank files are absent")

DEFECTS = {
    "pain.001/postfinance-ch02.xml": ["NbOfTxs 7"],
    "pain.001/goldman-sepa-v03.xml": ["ReqdExctnDt", "DbtrAcct/Id/IBAN", "CdtrAcct/Id/IBAN"],
    "pacs.008/prowide-v07.xml": ["CtrlSum 10000", "TtlIntrBkSttlmAmt 10000"],
}
CLEAN = transfers(transfer("12.50", name="Würth"))


def declared(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>\r\n{CLEAN}'


def parts(data, **limits):
    return list(Document(io.BytesIO(data), **limits).parts())


@needs_samples
def test_each_sample_gives_its_totals_and_real_defects_or_says_that_it_is_not_read():
    with (SAMPLES / "manifest.tsv").open() as manifest:
        rows = [r for r in csv.DictReader(manifest, delimiter="\t") if r["file"][:3] != "xsd"]
    assert {row["file"] for row in rows} >= set(DEFECTS)
    for row in rows:
        found = inspect(io.BytesIO((SAMPLES / row["file"]).read_bytes()))
        if not row["file"].startswith(("pain", "pacs")):
            assert (found.entries, found.totals) == (0, {})
            assert "is not read" in found.problems[0] or "not XML" in found.problems[0]
            continue
        assert (found.format, found.entries) == (row["version"], int(row["entries"]))
        totals = zip(row["currency"].split("|"), row["total_credits"].split("|"), strict=True)
        expected = {currency: Decimal(total) for currency, total in totals if currency}
        assert {code: Decimal(t["credits"]) for code, t in found.totals.items()} == expected
        for words, problem in zip(DEFECTS.get(row["file"], []), found.problems, strict=True):
            assert words in problem


@needs_samples
def test_both_sides_write_what_the_exact_schema_of_each_version_allows():
    key, now = new_id(), datetime.now(UTC)
    parties = Parties(payee=Party("Würth", "DE89370400440532013000"), remittance="ß" * 140)
    account = "liability.customer.mina.KWD"
    order = Instruction(key, "payout", "PAY-1", account, "1.234", "KWD", parties, None, now, 1, "")
    ours = Composer(Directory(Settings()), messages.BIC).transfer(order).encode()
    entry = Entry(key, "paid", "1.234", "KWD", "00000001", "A & B", "M1", messages.now())
    for format, xml in [
        ("pacs.008.001.08", ours),
        *(
            ("pacs.008.001.08", messages.credit(replace(entry, transfer=kind), Settings().bic))
            for kind in get_args(TransferKind)
        ),
        ("pacs.002.001.10", messages.decision(replace(entry, status="confirmed"))),
        ("pacs.002.001.10", messages.decision(replace(entry, status="rejected"))),
        ("pacs.004.001.09", messages.payment_return(entry)),
        ("pacs.002.001.10", messages.status(messages.read(ours), "ACSC", paid=entry)),
    ]:
        schema = etree.XMLSchema(file=SAMPLES / "xsd" / f"{format}.xsd")
        schema.assertValid(etree.fromstring(xml))


@pytest.mark.parametrize(
    "data",
    [
        declared("UTF-8").encode("utf-8-sig"),
        declared("UTF-8").encode("utf-16"),
        declared("UTF-16").encode("utf-16-be"),
        declared("utf-16").encode(),
        declared("ISO-8859-1").encode("latin-1"),
        b"\n  " + declared("UTF-8").encode(),
        CLEAN.replace("Würth", "\n <![CDATA[W]]>&#252;<!-- -->rth ").encode(),
        f"<s:Envelope xmlns:s='urn:s'><s:Body>{CLEAN}</s:Body></s:Envelope>".encode(),
    ],
    ids=range(8),
)
def test_a_file_reads_the_same_however_it_was_saved(data):
    assert [part.fields for part in parts(data)] == [part.fields for part in parts(CLEAN.encode())]
    assert inspect(io.BytesIO(data)).problems == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (declared("UTF-8").encode("latin-1"), "line 2: the text is not UTF-8"),
        (declared("rot13"), "not a known encoding"),
        (declared("UTF-8").replace("Würth", "A & B"), "line 2: the XML is broken"),
        (CLEAN.replace("Würth", "&nbsp;"), "Entity 'nbsp' not defined"),
        ('<!DOCTYPE d [<!ENTITY e "x">]>' + CLEAN.replace("Würth", "&e;"), "DOCTYPE"),
        (f"<batch>{CLEAN}{CLEAN}</batch>", "a second message begins"),
        (CLEAN.replace("Würth", "<a>" * 300 + "</a>" * 300), "broken"),
        (CLEAN.replace("Würth", "<a/>" * 300_000), "more than 1 MiB"),
        (CLEAN.replace("<Cdtr/>", f"<Cdtr>{transfer('1')}</Cdtr>"), "out of place"),
        (CLEAN.replace("12.50", "12,50"), "not an amount such as"),
        (CLEAN.replace("12.50", "12.505"), "more than the 2 decimals"),
    ],
    ids=range(11),
)
def test_a_faulty_file_gives_its_cause(text, cause):
    found = inspect(io.BytesIO(text if isinstance(text, bytes) else text.encode()))
    assert cause in found.problems[0]


def test_an_outside_entity_or_dtd_is_never_opened(tmp_path):
    """Reading this file as either would give a syntax error, and not the refusal of a DOCTYPE."""
    outside = tmp_path / "outside"
    outside.write_text("<<<")
    uri = outside.as_uri()
    for doctype in (f'SYSTEM "{uri}" [<!ENTITY e "x">]', f'[<!ENTITY e SYSTEM "{uri}">]'):
        with pytest.raises(Problem, match="DOCTYPE"):
            parts(f"<!DOCTYPE d {doctype}>{CLEAN.replace('Würth', '&e;')}".encode())


def test_a_long_message_is_read_without_keeping_what_has_been_read():
    data = transfers(*[transfer("1.00")] * 5000).encode()
    document = Document(io.BytesIO(data))
    held = [len(document._message) for _ in document.parts()]
    assert len(held) == 5001
    assert max(held) < 200
    with pytest.raises(Problem, match="larger than 1 MiB"):
        parts(data, most_bytes=1 << 20)


def test_a_version_with_no_schema_here_is_checked_but_for_what_versions_disagree_on():
    referred = "<RfrdDocInf><RltdDt>2030-01-31</RltdDt></RfrdDocInf>"
    quoted = f"<OrgnlTxRef><RmtInf><Strd>{referred}</Strd></RmtInf></OrgnlTxRef></TxInf>"
    older = returned("T1", "1.00").replace("</TxInf>", quoted)
    assert inspect(io.BytesIO(older.encode())).problems == []
    for faulty in (older.replace(".001.09", ".001.14"), older.replace("RtrId", "Unknown")):
        (problem,) = inspect(io.BytesIO(faulty.encode())).problems
        assert problem.startswith("line 1: not valid pacs.004.001.14")


def test_an_amount_has_one_spelling():
    spellings = {"+012.50": "12.5", ".5": "0.5", "100.": "100", "1.234": "1.234", "0.00": "0"}
    assert {text: plain(text) for text in spellings} == spellings
    assert {plain(text) for text in ("", ".", "-1", "1e3", "NaN", "1,5", "١٢")} == {None}


def test_names_are_spelled_in_latin_letters():
    names = {
        "Würth & Söhne": "Wurth + Sohne",
        "Wu\N{COMBINING DIAERESIS}rth": "Wurth",
        "Strauß Ørsted": "Strauss Orsted",
        "Жуков": "Zhukov",
        "王小明": "WangXiaoMing",
    }
    assert {name: transliterate(name) for name in names} == names


@given(st.text(st.characters(categories=["L", "Nd"]), min_size=1))
def test_no_letter_is_dropped(name):
    assert all(transliterate(letter) for letter in name)
    assert transliterate(name).isascii()


def test_the_command_prints_totals_and_fails_for_what_it_cannot_read(tmp_path):
    def run(text, *options):
        (tmp_path / "file.xml").write_text(text)
        command = [sys.executable, "-m", "counterfoil.cli", "inspect", tmp_path / "file.xml"]
        done = subprocess.run([*command, *options], capture_output=True, text=True)
        return done.returncode, done.stdout

    code, printed = run(CLEAN, "--json")
    assert code == 0
    assert json.loads(printed) == {
        "format": "pacs.008.001.08",
        "entries": 1,
        "totals": {"EUR": {"credits": "12.50", "debits": "0.00"}},
        "problems": [],
        "statuses": {},
    }
    assert run("") == (1, "problem: the file is empty\n")


def test_a_transfer_settles_on_the_day_that_it_is_in_the_banks_zone():
    parties = Parties(payee=Party("Würth", "DE89370400440532013000"))
    late, account = datetime(2030, 1, 30, 23, tzinfo=UTC), "liability.customer.mina.EUR"
    order = Instruction(new_id(), "payout", "P", account, "1.00", "EUR", parties, None, late, 1, "")
    composer = Composer(Directory(Settings(time_zone="Europe/Berlin")), messages.BIC)
    assert "<IntrBkSttlmDt>2030-01-31<" in composer.transfer(order)

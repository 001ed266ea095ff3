"""A file as people save it gives the payments that were meant, or a message."""

import csv
import io
from decimal import Decimal

import pytest

from counterfoil.common.directory import Directory
from counterfoil.common.settings import Settings
from counterfoil.payments.iso20022.pain001 import Initiation
from counterfoil.payments.iso20022.reading import Document
from counterfoil.payments.rails.files import reading
from counterfoil.payments.rails.files.model import Arrival, unpack
from support.files import SAMPLES, group, need_samples, pain, payroll, transfer

CLEAN = (
    "source,destination,amount,currency,name,date\n"
    "10000001,10000002,1234.50,EUR,Würth,2030-01-31\n"
    "10000001,DE89370400440532013000,7.00,EUR,Ngozi,2030-02-01\n"
)


@pytest.fixture
def read(tmp_path):
    def read(content, **settings):
        path = tmp_path / "file"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        spool = reading.Spool(io.BytesIO())
        arrival = Arrival(path, "acme", "upload", "")
        directory = Directory(Settings(**settings))
        found = reading.read(arrival, directory, {"EUR": 2, "JPY": 0, "KWD": 3}, spool)
        found.read = [each for _, _, *packed in spool for each in unpack(*packed)]
        found.said = "; ".join(defect.detail for defect in found.defects.kept)
        return found

    return read


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("1234.50", "1.234,50").replace("7.00", "7,00"),
        CLEAN.replace(",", "\t").replace("1234.50", "€1,234.50"),
        "sep=,\nSalaries, January\n\n" + CLEAN + ",,,,,\n\nTotal,,1241.50,,,\n",
        CLEAN.replace("source,destination", "Debtor IBAN, TO_ACCOUNT ").replace("EUR", "eur"),
        CLEAN.replace("2030-01-31", "31/01/2030").replace("2030-02-01", "01/02/2030"),
        CLEAN.replace("DE89370400440532013000", "de89 3704 0044 0532 0130 00"),
        CLEAN.replace("10000002", '"=""10000002"""').replace("10000001", "99-00-01 10000001"),
        CLEAN.replace("amount,currency", "Amount (EUR)").replace(",EUR", ""),
        CLEAN.replace("ü", "u\u0308").rstrip(),
    ],
)
def test_a_list_as_people_save_it_is_the_same_list(read, saved):
    clean, found = read(CLEAN), read(saved)
    assert [(line.destination, line.amount) for line, _ in clean.read] == [
        ("liability.customer.10000002.EUR", "1234.50"),
        (None, "7.00"),
    ]
    assert (found.said, found.digest) == ("", clean.digest)
    assert [names for _, names in found.read] == [names for _, names in clean.read]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            CLEAN.replace("1234.50", '"1,234"').replace("7.00", "7"),
            "row 2: the amount '1,234' could",
        ),
        (CLEAN.replace("7.00", '"7,00"'), "row 3: the amount '7,00' does not fit a decimal point"),
        (CLEAN.replace("7.00", "7,00"), "row 3: it has 7 cells"),
        (CLEAN.replace("7.00", "-7.00"), "more than zero"),
        (CLEAN.replace("7.00", "$7.00"), "not an amount of EUR"),
        (CLEAN.replace("2030-02-01", "01/02/2030"), "could be 2030-02-01 or 2030-01-02"),
        (CLEAN.replace("date", "when"), "'when' seems to hold dates"),
        (CLEAN.replace("10000002", "9.90001E+13"), "taken the destination for a number"),
        (CLEAN.replace("10000002", "10000002.0"), "taken the destination for a number"),
        (CLEAN.replace("10000002", "\x01"), "the creditor's account is missing"),
        (
            payroll("1").replace(b"Dt>2020-01-31</Dt", b"DtTm>2999-12-31T23:00-05:00</DtTm"),
            "a date",
        ),
        (CLEAN.replace("10000002", ""), "row 2: the destination is missing"),
        (CLEAN.replace("10000002", "10000001"), "are the same"),
        (CLEAN.replace("10000002", "revenue.fee.EUR"), "not of the form liability.customer."),
        (CLEAN.replace("EUR", ""), "the currency is missing"),
        (CLEAN.replace("EUR", "XXY"), "XXY is not in ISO 4217"),
        (CLEAN.replace("name", "iban"), "both give the destination"),
        (CLEAN.replace("Ngozi", '"Ngozi'), "row 3: a quote"),
        (CLEAN.replace("Ngozi", "N" * 141), "more than 140 characters"),
        (CLEAN.replace("name", "message id"), "is not that of the rows above"),
        (CLEAN + ",,1241.51,,,\n", "the amounts add up to 1241.5"),
        (CLEAN.partition("\n")[0], "no payments"),
        ("a,b\n1,2\n", "neither XML nor a payment list"),
        (b"PK\x03\x04...", "a workbook"),
        (payroll("1").replace(b"TRF", b"CHK"), "cheques"),
        (
            payroll("1").replace(b"</Id></DbtrAcct>", b"</Id><Ccy>USD</Ccy></DbtrAcct>"),
            "conversion",
        ),
        (payroll("1").replace(b"2020-01-31", b"2020-02-30"), "not a date"),
        (payroll("1").replace(b"<NbOfTxs>1</NbOfTxs>", b""), "GrpHdr has no NbOfTxs"),
        (payroll("0"), "more than zero"),
        (payroll("1", id="M" * 36), "message id has more than 35"),
        (pain(), "no CdtTrfTxInf"),
        (payroll("1").replace(b"CstmrCdtTrfInitn", b"FIToFICstmrCdtTrf"), "not pain.001"),
        (payroll("1").replace(b"<Doc", b'<!DOCTYPE a [<!ENTITY e "1">]><Doc', 1), "DOCTYPE"),
    ],
    ids=lambda value: value[:30] if len(value) < 70 else "",
)
def test_what_is_ambiguous_or_wrong_gets_a_message(read, content, words):
    assert words in read(content).said


def test_a_day_or_a_time_with_no_offset_is_in_the_banks_zone(read):
    def times(content, zone):
        return [f"{line.execute_at:%F %R %Z}" for line, _ in read(content, time_zone=zone).read]

    def at(time):
        return payroll("1").replace(b"Dt>2020-01-31</Dt", b"DtTm>%b</DtTm" % time)

    assert times(CLEAN, "America/New_York") == ["2030-01-31 05:00 UTC", "2030-02-01 05:00 UTC"]
    assert times(payroll("1"), "Asia/Tokyo") == ["2020-01-30 15:00 UTC"]
    assert times(at(b"2030-07-01T09:00:00"), "Europe/London") == ["2030-07-01 08:00 UTC"]
    assert times(at(b"2030-07-01T09:00:00Z"), "Europe/London") == ["2030-07-01 09:00 UTC"]
    assert "after 2999" in read(at(b"2999-12-31T23:00:00"), time_zone="America/New_York").said
    assert read(CLEAN, time_zone="Asia/Tokyo").digest == read(CLEAN).digest


def test_a_number_at_a_bank_that_is_only_described_is_not_taken_for_ours(read):
    def paid_at(bank, to="10000002"):
        agent = f"<CdtrAgt><FinInstnId>{bank}</FinInstnId></CdtrAgt>"
        return read(pain(group("mina", transfer(to, "1", more=agent)))).said

    assert "could be ours" in paid_at("<Nm>Other Bank</Nm>")
    assert paid_at("<Othr><Id>NOTPROVIDED</Id></Othr>") == ""
    assert paid_at("<Nm>Our Bank</Nm>", "99000110000002") == ""
    for heading in ("Bank", "Payee sort code", "Routing number"):
        defects = read(CLEAN.replace("name", heading)).defects.kept
        assert [(each.reason, each.detail[:5]) for each in defects] == [("RC01", "row 2")]


def test_amounts_keep_their_currencys_decimals(read):
    found = read("from;to;amount;ccy\n10000001;10000002;100;JPY\n10000001;10000002;1,2340;KWD\n")
    assert (found.said, found.totals) == ("", {"JPY": "100", "KWD": "1.234"})


def test_a_file_past_the_limit_of_lines_is_refused(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_LINES", 2)
    assert read(payroll("1", "1")).said == ""
    assert "more than 2 payments" in read(payroll("1", "1", "1")).said


def test_a_list_with_endless_problems_is_not_read_to_its_end(read):
    assert read(CLEAN + "x,y,z\n" * 20_000).defects.count == 10_001


def test_every_defect_is_counted_and_the_first_hundred_are_kept(read):
    defects = read(pain(group("mina", *[transfer("mina", "1")] * 150))).defects
    assert (defects.count, len(defects.kept)) == (150, 100)


def test_each_sample_gives_its_manifests_totals_and_its_real_defects():
    need_samples()
    manifest = csv.DictReader((SAMPLES / "manifest.tsv").read_text().splitlines(), delimiter="\t")
    defects = {}
    for row in (row for row in manifest if row["file"].startswith("pain.001/")):
        message = Initiation(Document(io.BytesIO((SAMPLES / row["file"]).read_bytes())))
        list(message.transfers())
        totals = zip(row["currency"].split("|"), row["total_credits"].split("|"), strict=True)
        assert (message.format, message.count) == (row["version"], int(row["entries"]))
        assert {c: Decimal(str(t)) for c, t in message.totals.items()} == {
            c: Decimal(t) for c, t in totals
        }
        defects[row["file"][9:-4]] = [defect.reason for defect in message.defects.kept]
    assert {name: reasons for name, reasons in defects.items() if reasons} == {
        "postfinance-ch02": ["AM19"],
        "goldman-sepa-v03": ["DT01", "AC02", "FF01"],
    }

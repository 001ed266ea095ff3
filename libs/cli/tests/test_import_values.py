"""Amounts and dates are read as they were meant, or not at all."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from counterfoil.cli.importing import identity
from counterfoil.cli.importing.model import Account
from counterfoil.common.tabular.amounts import Amounts
from counterfoil.common.tabular.cells import Number, Rounded, Unreadable
from counterfoil.common.tabular.dates import Dates

EUROS = Account(0, "asset.bank.EUR", "EUR", 2, 1)


def amounts(*cells, mark=None):
    reader = Amounts(mark, lambda: cells, None)
    return [reader.units(cell, EUROS) for cell in cells]


def dates(*cells, order=None):
    reader = Dates(order, lambda: cells)
    return [reader[cell] for cell in cells]


@pytest.mark.parametrize(
    "cell",
    [
        *("1234.5", "1234,50", "1,234.50", "1.234,5", "1 234,50", "1\u00a0234,50", "1'234.50"),
        *("€1,234.50", "1.234,50 eur", "EUR 1234.500", " +1234.50 ", "1.2345e3", Number("1234.5")),
    ],
)
def test_one_amount_has_many_spellings(cell):
    assert amounts(cell) == [123450]


def test_a_negative_amount_may_be_written_as_accountants_do():
    assert amounts("-5.00", "(5.00)", "5.00-", "\u22125", "-€5") == [-500] * 5


def test_another_row_or_an_option_settles_an_ambiguous_amount():
    assert amounts("1.230", "7", "2,50") == [123000, 700, 250]
    assert amounts("1.230", "7", "2.50") == [123, 700, 250]
    assert amounts("1.230", mark=",") == [123000]


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (["1.234", "7"], "'1.234' could have .* --decimal point or --decimal comma"),
        (["1,234", Number("2.5")], "--decimal point or"),
        (["2.50", "2,50"], "does not fit a decimal point, which '2.50' sets"),
        (["2.50", "1.234"], "more than the 2 decimals of EUR"),
        (["12,34.5"], "not an amount"),
        (["NaN"], "not an amount"),
        (["--5"], "not an amount"),
        (["5²"], "not an amount"),
        (["5 USD"], "not an amount of EUR"),
        (["5 CR"], "not an amount of EUR"),
        (["1.23457E+11"], "write it in full"),
        ([Rounded("12345678901234567")], "store it as text"),
        (["9" * 77], "10\\^78"),
    ],
)
def test_a_doubtful_amount_is_never_guessed(cells, said):
    with pytest.raises(Unreadable, match=said):
        amounts(*cells)


@given(st.integers(-(10**40), 10**40), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_amount_survives_any_locale(units, marks):
    whole, cents = divmod(abs(units), 100)
    cell = "-" * (units < 0) + f"{whole:,}".replace(",", marks[0]) + f"{marks[1]}{cents:02}"
    assert amounts(cell) == [units]


def test_thousands_are_grouped_only_as_the_file_groups_them():
    assert amounts("1.234.567,5", "1.234", Number("1.23"), mark=",") == [123456750, 123400, 123]
    for cell in ("1.23,5", "0.123,5", "1,234.50", "1.234,567", Number("1.234")):
        with pytest.raises(Unreadable):
            amounts(cell, mark=",")


def test_one_date_has_many_spellings():
    cells = ["2024-01-31", "2024/1/31", "20240131", "31.01.2024", "31 Jan 2024", "January 31, 2024"]
    assert set(dates(*cells, "2024-01-31T23:30:00-05:00")) == {"2024-01-31"}


def test_another_row_or_an_option_settles_an_ambiguous_date():
    assert dates("01/02/2024", "13/02/2024") == ["2024-02-01", "2024-02-13"]
    assert dates("01/02/2024", "02/13/2024") == ["2024-01-02", "2024-02-13"]
    assert dates("01/02/2024", order="dmy") == ["2024-02-01"]


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (["01/02/2024", "2024-02-13"], "could be 2024-02-01 or 2024-01-02.* --dates dmy or"),
        (["13/02/2024", "02/13/2024"], "does not have its day first"),
        (["31/01/24"], "not a date"),
        (["2023-02-29"], "not a date"),
        (["45322"], "not a date"),
    ],
)
def test_a_doubtful_date_is_never_guessed(cells, said):
    with pytest.raises(Unreadable, match=said):
        dates(*cells)


@given(st.binary(min_size=14, max_size=14), st.integers(0, identity.MAX_ATTEMPTS - 1))
def test_every_attempt_at_a_journal_leads_back_to_its_key(key, attempt):
    id = identity.id_of(key, attempt)
    assert identity.is_uuid(id) and id[14] != "8"
    assert identity.key_in(id) == key

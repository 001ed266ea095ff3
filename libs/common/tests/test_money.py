from decimal import Decimal, localcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

from counterfoil.common.errors import Problem
from counterfoil.common.money import (
    LIMIT,
    canonical,
    format_amount,
    parse_amount,
    parse_signed,
    parse_written,
)


@given(st.integers(-LIMIT + 1, LIMIT - 1), st.integers(0, 18))
def test_any_amount_is_written_exactly_and_read_back(units, decimals):
    text = format_amount(units, decimals)
    with localcontext(prec=200):
        assert Decimal(text) * 10**decimals == units
    assert parse_signed(text, "X", decimals) == units
    assert parse_written(text) == (units, decimals)


@pytest.mark.parametrize(
    ("text", "decimals"), [("0.015", 2), ("1.500", 2), ("1.0", 0), ("0.00", 2), ("1" + "0" * 76, 2)]
)
def test_too_fine_too_small_or_too_large_is_refused_and_never_rounded(text, decimals):
    with pytest.raises(Problem) as raised:
        parse_amount(text, "X", decimals)
    assert raised.value.code == "invalid_amount"


def test_the_largest_amount_has_78_digits():
    assert parse_amount("9" * 76 + ".99", "X", 2) == 10**78 - 1


def test_one_value_has_one_spelling():
    spelt = ["10", "10.0", "10.00", "100", "0.10", "100.50"]
    assert list(map(canonical, spelt)) == ["10", "10", "10", "100", "0.1", "100.5"]

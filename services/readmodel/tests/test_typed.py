import pytest

from counterfoil.client import errors
from counterfoil.readmodel.console import typed


def test_an_amount_that_can_mean_one_thing_is_taken_exactly():
    for text, meant in {
        "1000": "1000",
        "1 000": "1000",
        "1,000.50": "1000.5",
        "1.000,50 €": "1000.5",
        "1,000,000": "1000000",
        "12,5": "12.5",
        "0.125": "0.125",
        "1.2340": "1.234",
        "eur .05": "0.05",
        "9007199254740993.01": "9007199254740993.01",
    }.items():
        assert typed.amount(text, "EUR") == meant, text
    assert typed.amount("-5", None, signed=True) == "-5"


@pytest.mark.parametrize(
    "text", ["1,000", "1.000", "1,00,0", "1 2", "-5", "(5)", "5k", "1e3", "$5", "5 GBP", "NaN", "."]
)
def test_any_other_is_refused(text):
    with pytest.raises(errors.InvalidRequest):
        typed.amount(text, "EUR")

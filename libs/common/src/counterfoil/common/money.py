"""Money is a whole number of minor units: 1230 for EUR 12.30, 100 for JPY 100.

Outside the process it is a decimal string in major units. The two are converted by moving the
point in the text, so no float, Decimal context or rounding is ever involved.
"""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field, StringConstraints

from counterfoil.common.errors import Problem
from counterfoil.common.fields import MustBe

MAX_DECIMALS = 18
# Amounts and balances stay under this many minor units, which holds any 256-bit token amount.
LIMIT = 10**78

_DIGITS = r"(0|[1-9][0-9]{0,77})(\.[0-9]{1,18})?"

Amount = Annotated[
    str,
    StringConstraints(pattern=rf"^{_DIGITS}$"),
    MustBe('a positive decimal string such as "12.30", of at most 78 digits and 18 decimals'),
    Field(examples=["12.30"]),
]
SignedAmount = Annotated[
    str,
    StringConstraints(pattern=rf"^-?{_DIGITS}$"),
    MustBe('a decimal string such as "-12.30", of at most 78 digits and 18 decimals'),
    Field(examples=["-12.30"]),
]

CURRENCY_PATTERN = r"[A-Z][A-Z0-9]{1,11}"
Currency = Annotated[
    str,
    StringConstraints(pattern=rf"^{CURRENCY_PATTERN}$"),
    MustBe("2 to 12 capital letters or digits, starting with a letter, such as EUR"),
    Field(examples=["EUR"]),
]


def parse_signed(text: str, currency: str, decimals: int) -> int:
    whole, _, fraction = text.partition(".")
    if len(fraction) > decimals:
        raise Problem(
            "invalid_amount", f"{text} has more than the {decimals} decimals of {currency}"
        )
    units = int(whole + fraction.ljust(decimals, "0"))
    if not -LIMIT < units < LIMIT:
        raise Problem("invalid_amount", f"{text} {currency} is 10^78 minor units or more")
    return units


def parse_amount(text: str, currency: str, decimals: int) -> int:
    units = parse_signed(text, currency, decimals)
    if units <= 0:
        raise Problem("invalid_amount", f"an amount must be more than zero, not {text}")
    return units


def parse_written(text: str) -> tuple[int, int]:
    """The minor units and decimals of an amount that `format_amount` wrote."""
    whole, _, fraction = text.partition(".")
    return int(whole + fraction), len(fraction)


def format_amount(units: int, decimals: int) -> str:
    if not decimals:
        return str(units)
    if units < 0:
        return "-" + format_amount(-units, decimals)
    digits = str(units).zfill(decimals + 1)
    return f"{digits[:-decimals]}.{digits[-decimals:]}"


def format_optional(units: int | None, decimals: int) -> str | None:
    return None if units is None else format_amount(units, decimals)


_ZEROS = [format_amount(0, decimals) for decimals in range(MAX_DECIMALS + 1)]


def format_balances(
    posted: int, held: int, decimals: int, deferred: int = 0
) -> tuple[str, str, str]:
    """Posted, held and available. `deferred` is what is posted but dated in the future."""
    written = format_amount(posted, decimals)
    if not (held or deferred):
        return written, _ZEROS[decimals], written
    return written, format_amount(held, decimals), format_amount(posted - held - deferred, decimals)


def canonical(text: str) -> str:
    """One spelling for one value: "10", "10.0" and "10.00" all give "10"."""
    return text.rstrip("0").rstrip(".") if "." in text else text


def decimals_of(currency: str, known: Mapping[str, int]) -> int:
    if currency not in known:
        raise Problem(
            "unknown_asset", f"{currency} is not in ISO 4217, nor registered with POST /v1/assets"
        )
    return known[currency]

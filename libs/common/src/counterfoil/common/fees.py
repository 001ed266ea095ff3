"""A corridor's fees, in exact fractions of a minor unit.

The payments service charges them, and the console shows them before a payment is confirmed.
"""

from collections.abc import Sequence
from fractions import Fraction
from math import ceil, floor
from typing import Protocol

from counterfoil.common.errors import Problem
from counterfoil.common.messages.payments import Fee, Price
from counterfoil.common.money import LIMIT, format_amount, parse_written


class Tariff(Protocol):
    """One of a corridor's fees: `fixed`, plus `percent` of the amount."""

    account: str
    fixed: str
    percent: str


def exact_fees(tariffs: Sequence[Tariff], units: int, places: int) -> list[Fraction]:
    return [
        Fraction(each.fixed) * 10**places + Fraction(each.percent) * units / 100 for each in tariffs
    ]


def posted_fees(tariffs: Sequence[Tariff], fees: Sequence[Fraction], places: int) -> list[Fee]:
    return [
        Fee(tariff.account, format_amount(floor(fee), places))
        for tariff, fee in zip(tariffs, fees, strict=True)
    ]


def remainders(fees: Sequence[Fraction], **others: Fraction) -> dict[str, str]:
    """The fractions of a minor unit that rounding moved, by the part that they came from."""
    parts = {f"fee.{at}": fee % 1 for at, fee in enumerate(fees, 1)} | others
    return {part: str(rest) for part, rest in parts.items() if rest}


def price_on_top(amount: str, currency: str, tariffs: Sequence[Tariff]) -> Price:
    """The price of delivering `amount`, which is written with all of its currency's decimals.

    The total rounds up, so that splitting a payment into tiny ones never saves a fee.
    """
    units, places = parse_written(amount)
    fees = exact_fees(tariffs, units, places)
    owed = sum(fees, Fraction())
    charged = ceil(owed)
    if units + charged >= LIMIT:
        raise Problem("invalid_amount", f"with fees it is 10^78 minor units of {currency} or more")
    return Price(
        fees=posted_fees(tariffs, fees, places),
        rounding=format_amount(charged - sum(map(floor, fees)), places),
        net=amount,
        rate=None,
        delivered=amount,
        currency=currency,
        remainders=remainders(fees, total=charged - owed),
        total=format_amount(units + charged, places),
    )

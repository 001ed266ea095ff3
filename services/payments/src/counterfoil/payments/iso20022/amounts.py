"""Amounts as ISO 20022 spells them. They stay text, and are added as whole numbers."""

import re

from counterfoil.common.money import canonical, format_amount

MOST_DIGITS, MOST_DECIMALS = 18, 5

_DECIMAL = re.compile(r"\+?([0-9]{0,40})(?:\.([0-9]{0,18}))?")
_SCALE = 18


def plain(text: str) -> str | None:
    """One spelling of an XML decimal: "+012.50" gives "12.5". None unless it is zero or more."""
    found = _DECIMAL.fullmatch(text)
    if found is None or not (found[1] or found[2]):
        return None
    whole, fraction = found[1].lstrip("0") or "0", (found[2] or "").rstrip("0")
    return f"{whole}.{fraction}" if fraction else whole


def padded(amount: str, decimals: int) -> str:
    """With at least so many decimals. It never rounds."""
    whole, _, fraction = amount.partition(".")
    return f"{whole}.{fraction.ljust(decimals, '0')}".removesuffix(".")


def fits(amount: str) -> bool:
    """Whether a message can hold it."""
    whole, _, fraction = canonical(amount).partition(".")
    return len(fraction) <= MOST_DECIMALS and len(whole + fraction) <= MOST_DIGITS


class Total:
    """An exact sum. `str` gives it as `plain` would."""

    def __init__(self) -> None:
        self._units = 0

    def add(self, amount: str) -> None:
        whole, _, fraction = amount.partition(".")
        self._units += int(whole + fraction.ljust(_SCALE, "0"))

    def __str__(self) -> str:
        return canonical(format_amount(self._units, _SCALE))

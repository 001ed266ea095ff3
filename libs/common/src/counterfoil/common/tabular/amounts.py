"""Amounts as people write them.

A file has one decimal mark. `1.234` does not show which, so it is read only if an option or
another amount in the file does. Nothing is rounded, and no float is involved.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Protocol
from unicodedata import normalize

from counterfoil.common.money import LIMIT, MAX_DECIMALS
from counterfoil.common.tabular.cells import Number, Rounded, Unreadable, quoted

MARKS = {"point": ".", "comma": ","}

_POWERS: list[int] = [10**power for power in range(MAX_DECIMALS + 1)]
# No symbol stands for one currency alone, but these rule most out.
_SYMBOLS = {"€": "EUR", "£": "GBP", "$": "USD", "¥": "JPY CNY", "₹": "INR"}
_UNIT = r"[A-Za-z][A-Za-z0-9]{1,11}(?= )|[A-Za-z]{2,12}|[€£$¥₹]"
_WRITTEN = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{_UNIT})? ?(?P<inner>-?)(?P<digits>[0-9.,][0-9.,' ]*?)"
    r"(?:[eE](?P<exponent>[-+]?[0-9]{1,3}))?(?P<last>-?) ?"
    r"(?P<after>[A-Za-z][A-Za-z0-9]{1,11}|[€£$¥₹])?"
)


def _spelling(mark: str, group: str) -> re.Pattern[str]:
    thousands = rf"[1-9][0-9]{{0,2}}(?P<by>[{group}' ])[0-9]{{3}}(?:(?P=by)[0-9]{{3}})*"
    lakhs = rf"[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}"
    return re.compile(
        rf"(?=.*[0-9])(?P<whole>[0-9]*|{thousands}|{lakhs})(?:[{mark}](?P<fraction>[0-9]*))?"
    )


# By decimal mark, what separates thousands.
_GROUPS = {".": ",", ",": "."}
_SPELLINGS = {mark: _spelling(mark, group) for mark, group in _GROUPS.items()}
_GROUPED = {m: re.compile(rf"[1-9][0-9]{{0,2}}(?:[{g}][0-9]{{3}})+") for m, g in _GROUPS.items()}
_PLAIN = str.maketrans("\u2212\u2019", "-'")


class Denominated(Protocol):
    currency: str
    decimals: int


@dataclass(slots=True)
class Unit:
    currency: str
    decimals: int


class Amounts:
    def __init__(
        self,
        mark: str | None,
        all_amounts: Callable[[], Iterable[str]],
        fallback: str | None,
        advice: str = "pass --decimal point or --decimal comma",
        option: str = "--decimal",
    ) -> None:
        self._advice = advice
        self._mark = mark
        self._settled_by = option
        self._all_amounts: Callable[[], Iterable[str]] | None = all_amounts
        self._fallback = fallback

    def units(self, text: str, account: Denominated) -> int:
        """Signed minor units. The usual spellings take a short way."""
        whole, mark, fraction = text.partition(self._mark or ".")
        known = self._mark if type(text) is str else None
        if known and not whole.isdecimal() and _GROUPED[known].fullmatch(whole):
            whole = whole.replace(_GROUPS[known], "")
        digits = whole + fraction
        short = account.decimals - len(fraction)
        if (
            digits.isdecimal()
            and short >= 0
            and len(digits) < 60
            and (known or type(text) is Number or (type(text) is str and not mark))
        ):
            return int(digits) * _POWERS[short]
        return self._carefully(text, account)

    def _carefully(self, text: str, account: Denominated) -> int:
        if isinstance(text, Rounded):
            raise Unreadable(
                f"the amount {text} has more digits than a spreadsheet keeps; store it as text"
            )
        if not text.strip():
            raise Unreadable("the amount is missing")
        written = _match(text)
        signs = written["sign"] + written["inner"] + written["last"] if written else ""
        if written is None or len(signs) > 1:
            raise Unreadable(f"{quoted(text)} is not an amount")
        for unit in filter(None, (written["before"], written["after"])):
            if account.currency not in _SYMBOLS.get(unit, unit.upper()).split() and not (
                unit == "$" and account.currency.endswith("D")
            ):
                raise Unreadable(f"{quoted(text)} is not an amount of {account.currency}")
        exponent = int(written["exponent"] or 0)
        if exponent > 10 and not isinstance(text, Number):
            raise Unreadable(
                f"{quoted(text)} is how a spreadsheet shortens a long amount; write it in full"
            )
        spelled = self._spelled(text, written)
        fraction = spelled["fraction"] or ""
        units = int(re.sub(r"\D", "", spelled["whole"]) + fraction)
        shift = account.decimals + exponent - len(fraction)
        units, left = (units * 10**shift, 0) if shift >= 0 else divmod(units, 10**-shift)
        if left:
            raise Unreadable(
                f"{quoted(text)} has more than the {account.decimals} decimals of "
                f"{account.currency}"
            )
        if units >= LIMIT:
            raise Unreadable(f"{quoted(text)} is 10^78 minor units or more")
        return int(-units if signs == "-" else units)

    def _spelled(self, text: str, written: re.Match[str]) -> re.Match[str]:
        readings = _readings(written)
        if not readings:
            raise Unreadable(f"{quoted(text)} is not an amount")
        if isinstance(text, Number) or not re.search("[.,]", written["digits"]):
            return readings["."]
        if self._mark is None:
            self._settle([text] if len(readings) == 1 else self._look_ahead())
            self._mark = self._mark or self._fallback
        if self._mark is None:
            raise Unreadable(
                f"the amount {quoted(text)} could have a decimal mark or a thousands separator, "
                f"and no other amount shows which; {self._advice}"
            )
        if self._mark not in readings:
            name = "point" if self._mark == "." else "comma"
            raise Unreadable(
                f"the amount {quoted(text)} does not fit a decimal {name}, "
                f"which {self._settled_by} sets for this file"
            )
        return readings[self._mark]

    def _look_ahead(self) -> Iterable[str]:
        all_amounts, self._all_amounts = self._all_amounts, None
        return all_amounts() if all_amounts else ()

    def _settle(self, texts: Iterable[str]) -> None:
        for text in texts:
            if type(text) is str and (written := _match(text)):
                readings = _readings(written)
                if len(readings) == 1:
                    (self._mark,) = readings
                    self._settled_by = quoted(text)
                    return


def _match(text: str) -> re.Match[str] | None:
    if len(text) > 200 or any(c.isdigit() and not c.isdecimal() for c in text):
        return None
    text = normalize("NFKC", text).translate(_PLAIN).strip().removeprefix("'")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1].strip()
    return _WRITTEN.fullmatch(text)


def _readings(written: re.Match[str]) -> dict[str, re.Match[str]]:
    digits = written["digits"].strip()
    return {
        mark: spelled
        for mark, spelling in _SPELLINGS.items()
        if (spelled := spelling.fullmatch(digits))
        # Nobody groups the thousands of a number that has an exponent.
        and (not written["exponent"] or not re.search(r"\D", spelled["whole"]))
    }

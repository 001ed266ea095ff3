"""Adds up a statement as it is read, and says whether it gives its own closing balance."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from unicodedata import normalize

from iso4217 import Currency

from counterfoil.common.errors import Problem
from counterfoil.common.money import MAX_DECIMALS, canonical, format_amount
from counterfoil.common.tabular.cells import Unreadable, quoted
from counterfoil.payments.statements.model import Entry, Statement

MOST_PROBLEMS = 20
MOST_TEXT = 1000
MOST_REFERENCE = 140

DECIMALS = {each.code: each.exponent for each in Currency if each.exponent is not None}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_NO_REFERENCE = frozenset(("", "NONREF", "NOTPROVIDED", "NOT PROVIDED", "NOREF", "N/A", "-"))


@dataclass(frozen=True, slots=True)
class Balance:
    units: int
    currency: str
    day: date | None


def invalid(place: str, cause: object) -> Problem:
    return Problem("invalid_statement", f"{place}: {cause}")


def minor_units(whole: str, fraction: str, currency: str) -> int:
    """Of digits. An asset that ISO 4217 gives no decimals is counted in the most there can be."""
    decimals = DECIMALS.get(currency, MAX_DECIMALS)
    if fraction[decimals:].strip("0"):
        amount = quoted(f"{whole}.{fraction}")
        raise Unreadable(f"{amount} has more than the {decimals} decimals of {currency}")
    return int((whole or "0") + fraction[:decimals].ljust(decimals, "0"))


def written(units: int, currency: str) -> str:
    if currency in DECIMALS:
        return format_amount(units, DECIMALS[currency])
    return canonical(format_amount(units, MAX_DECIMALS))


def reference(text: str) -> str | None:
    """None for the words that banks write where there is no reference."""
    text = text.strip()
    return None if text.upper() in _NO_REFERENCE else text[:MOST_REFERENCE]


def references(texts: Iterable[str]) -> tuple[str, ...]:
    return tuple({found: None for text in texts if text and (found := reference(text))})


def prose(text: str) -> str | None:
    if not text.isprintable():
        text = _CONTROL.sub(" ", text)
    return normalize("NFC", " ".join(text.split())[:MOST_TEXT]) or None


class Tally:
    def __init__(self, statement: Statement) -> None:
        self.statement = statement
        self._sums: dict[str, int] = {}
        self._first_lines: dict[str, int] = {}
        self._earliest, self._latest = date.max, date.min
        self._problems: list[str] = []
        self._unsaid = 0

    def add(self, entry: Entry, units: int) -> Entry:
        self.statement.entries += 1
        if entry.currency in self._sums:
            self._sums[entry.currency] += units
        else:
            self._sums[entry.currency], self._first_lines[entry.currency] = units, entry.line
        if entry.booked < self._earliest:
            self._earliest = entry.booked
        if entry.booked > self._latest:
            self._latest = entry.booked
        return entry

    def is_total(self, units: int) -> bool:
        """Whether it is the sum of two or more entries, all that have come so far."""
        return self.statement.entries > 1 and [units] == [*self._sums.values()]

    def note(self, problem: str) -> None:
        if len(self._problems) < MOST_PROBLEMS:
            self._problems.append(problem)
        else:
            self._unsaid += 1

    def note_more(self, count: int) -> None:
        self._unsaid += count

    def check(self, opening: Balance | None, closing: Balance | None) -> None:
        """Gives the statement its balances, and compares them with the entries."""
        statement = self.statement
        named = [balance.currency for balance in (opening, closing) if balance]
        currency = statement.currency or next(iter([*named, *self._sums]), None)
        statement.currency = currency
        own = f"the account is in {currency}"
        faults = [
            f"line {line}: an entry is in {other}, and {own}"
            for other, line in self._first_lines.items()
            if other != currency
        ]
        for name, balance in (("opening", opening), ("closing", closing)):
            if balance and balance.currency == currency:
                setattr(statement, name, written(balance.units, balance.currency))
            elif balance:
                cause = f"the {name} balance is in {balance.currency}, and {own}"
                faults.append(f"line {statement.line}: {cause}")
        if opening and closing:
            reached = opening.units + self._sums.get(opening.currency, 0)
            if opening.currency == closing.currency == currency and reached != closing.units:
                faults.insert(0, _does_not_add_up(statement, reached, closing))
            statement.adds_up = (reached, opening.currency) == (closing.units, closing.currency)
        self._problems[:0] = faults[:MOST_PROBLEMS]
        statement.first_day = statement.first_day or (opening.day if opening else None)
        statement.last_day = statement.last_day or (closing.day if closing else None)

    def finish(self) -> Statement:
        statement = self.statement
        if statement.entries:
            statement.first_day = min(statement.first_day or date.max, self._earliest)
            statement.last_day = max(statement.last_day or date.min, self._latest)
        more = [f"and {self._unsaid} more"] if self._unsaid else []
        statement.problems = (*self._problems, *more)
        return statement


def _does_not_add_up(statement: Statement, reached: int, closing: Balance) -> str:
    currency = closing.currency
    return (
        f"line {statement.line}: the statement does not add up: the opening balance of "
        f"{statement.opening} and the entries give {written(reached, currency)} {currency}, and "
        f"the closing balance is {statement.closing}, a difference of "
        f"{written(closing.units - reached, currency)}"
    )

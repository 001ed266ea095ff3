"""Checks a CSV's running balance in one pass, before it is known which way the file runs.

Oldest first, each balance less the amounts so far is the opening balance. Newest first, each
balance plus the amounts above it is the closing one. Where that figure changes, a row is wrong or
missing. Both are followed, and again for a balance that is written from the other side.
"""

from dataclasses import dataclass, field
from datetime import date

from counterfoil.payments.statements.tally import MOST_PROBLEMS, Tally, written


@dataclass(slots=True)
class _Reading:
    newest_first: bool
    sign: int
    first: int = 0
    last: int = 0
    misses: int = 0
    # Row, balance, and the balance that was expected there.
    examples: list[tuple[int, int, int]] = field(default_factory=list)


class RunningBalance:
    def __init__(self) -> None:
        self._readings = [_Reading(order, sign) for sign in (1, -1) for order in (False, True)]
        self._total = self._count = 0
        self._first_day: date | None = None
        self._last_day: date | None = None
        # Set by a row that is labelled as the opening or closing balance.
        self.newest_first: bool | None = None

    def add(self, row: int, day: date | None, units: int, balance: int | None) -> None:
        before = self._total
        self._total += units
        if day:
            self._first_day, self._last_day = self._first_day or day, day
        if balance is None:
            return
        for reading in self._readings:
            figure = reading.sign * balance + (before if reading.newest_first else -self._total)
            if not self._count:
                reading.first = figure
            elif figure != reading.last:
                reading.misses += 1
                if reading.misses <= MOST_PROBLEMS:
                    expected = balance - reading.sign * (figure - reading.last)
                    reading.examples.append((row, balance, expected))
            reading.last = figure
        self._count += 1

    def holds(self) -> bool:
        return self._count > 1 and not self._ranked()[0].misses

    def opposes(self, any_out: bool) -> bool:
        """Whether it suggests that a positive amount is money out, in all rows or in some."""
        best, *others = self._ranked()
        mirror = next(other for other in others if other.sign != best.sign)
        some = not any_out and best.misses > 0 and mirror.misses < self._count - 1
        return best.sign < 0 or some

    def settle(self, tally: Tally, currency: str) -> None:
        if not self._count:
            return
        statement, (best, second, *_) = tally.statement, self._ranked()
        opening, closing = self._ends(best)
        statement.adds_up = not best.misses if self._count > 1 else None
        # One day's rows may read as well from the bottom as from the top.
        if (second.misses, second.sign) != (best.misses, best.sign) or self._ends(second) == (
            opening,
            closing,
        ):
            statement.opening = written(opening, currency)
            statement.closing = written(closing, currency)
        for row, balance, expected in best.examples:
            tally.note(
                f"row {row}: the statement does not add up: the balance is "
                f"{written(balance, currency)}, and the rows above give "
                f"{written(expected, currency)} {currency}"
            )
        if more := best.misses - len(best.examples):
            tally.note_more(more)

    def _ends(self, reading: _Reading) -> tuple[int, int]:
        if reading.newest_first:
            return reading.last - self._total, reading.first
        return reading.first, reading.last + self._total

    def _ranked(self) -> list[_Reading]:
        """The best fit first, of those that the dates allow."""
        order = self.newest_first
        if self._first_day and self._last_day and self._first_day != self._last_day:
            order = self._first_day > self._last_day
        allowed = [each for each in self._readings if order in (None, each.newest_first)]
        return sorted(allowed, key=lambda reading: reading.misses)

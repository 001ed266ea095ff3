"""Checks a CSV's balances in one pass, before it is known which way the file runs.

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


@dataclass
class _Fit:
    # Less is better: misses, then whether it goes against the dates, then whether it is mirrored.
    rank: tuple[int, bool, bool]
    opening: int
    closing: int
    examples: list[tuple[int, int, int]]
    comparisons: int


class RunningBalance:
    def __init__(self) -> None:
        self._readings = [_Reading(order, sign) for sign in (1, -1) for order in (False, True)]
        self._total = self._count = 0
        self._days: list[date] = []
        # The row and balance of the first and last rows that are labelled as each.
        self._stated: dict[str, list[tuple[int, int]]] = {}

    def state(self, label: str, row: int, balance: int) -> None:
        """A row that is labelled "opening" or "closing", wherever it is."""
        self._stated.setdefault(label, [(row, balance)])[1:] = [(row, balance)]

    def add(self, row: int, day: date, units: int, balance: int | None) -> None:
        before = self._total
        self._total += units
        self._days[1:] = [day]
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
        return any(fit.comparisons and not fit.rank[0] for fit in self._fits())

    def opposes(self, any_out: bool) -> bool:
        """Whether it suggests that a positive amount is money out, in all rows or in some."""
        if not (fits := self._fits()):
            return False
        misses, against_dates, mirrored = fits[0].rank
        mirror = next(fit for fit in fits if fit.rank[1:] == (against_dates, True))
        return mirrored or (not any_out and misses > 0 and mirror.rank[0] < mirror.comparisons)

    def settle(self, tally: Tally, currency: str) -> None:
        if not (fits := self._fits()):
            return
        statement, best = tally.statement, fits[0]
        statement.adds_up = not best.rank[0] if best.comparisons else None
        # One day's rows may read as well from the bottom as from the top.
        if len({(fit.opening, fit.closing) for fit in fits if fit.rank == best.rank}) == 1:
            statement.opening = written(best.opening, currency)
            statement.closing = written(best.closing, currency)
        for row, balance, expected in best.examples:
            tally.note(
                f"row {row}: the statement does not add up: the balance is "
                f"{written(balance, currency)}, and the other rows give "
                f"{written(expected, currency)} {currency}"
            )
        tally.note_more(best.rank[0] - len(best.examples))

    def _fits(self) -> list[_Fit]:
        """The best first."""
        readings = self._readings if self._count or self._stated else []
        return sorted(map(self._fit, readings), key=lambda fit: fit.rank)

    def _fit(self, reading: _Reading) -> _Fit:
        sign, backwards, total = reading.sign, reading.newest_first, self._total
        stated = {
            label: rows[-1 if backwards == (label == "opening") else 0]
            for label, rows in self._stated.items()
        }
        if self._count and backwards:
            ends = {"opening": reading.last - total, "closing": reading.first}
        elif self._count:
            ends = {"opening": reading.first, "closing": reading.last + total}
        else:
            first = stated.get("opening")
            opening = sign * first[1] if first else sign * stated["closing"][1] - total
            ends = {"opening": opening, "closing": opening + total}
        wrong = []
        for label, (row, balance) in stated.items():
            if sign * balance != ends[label]:
                wrong.append((row, balance, sign * ends[label]))
                ends[label] = sign * balance
        days = self._days
        against_dates = len(set(days)) > 1 and backwards != (days[0] > days[-1])
        rank = (reading.misses + len(wrong), against_dates, sign < 0)
        comparisons = self._count + len(stated) - 1
        return _Fit(rank, ends["opening"], ends["closing"], wrong + reading.examples, comparisons)

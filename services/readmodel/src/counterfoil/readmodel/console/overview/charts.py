"""Lays figures out on a chart's grid. Only positions are rounded; every label is exact."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import accumulate

from counterfoil.common.money import format_amount, parse_written

_HEIGHT, _COLUMN = 1000, 10


@dataclass
class Series:
    name: str
    values: Sequence[str]
    path: str


@dataclass
class Chart:
    times: Sequence[date]
    series: list[Series]
    # From the top down, evenly spaced.
    marks: list[str]


def lines(times: Sequence[date], amounts: Mapping[str, Sequence[str]]) -> Chart:
    units = {name: [parse_written(text)[0] for text in row] for name, row in amounts.items()}
    decimals = parse_written(next(iter(amounts.values()))[0])[1]
    axis = _Axis([value for row in units.values() for value in row])

    def path(row: list[int]) -> str:
        return f"M0 {axis.y(row[0])}" + "".join(f"V{axis.y(value)}h{_COLUMN}" for value in row)

    series = [Series(name, amounts[name], path(row)) for name, row in units.items()]
    return Chart(times, series, axis.marks(decimals))


def bars(times: Sequence[date], counts: Mapping[str, Sequence[int]]) -> Chart:
    """Stacked, the first series at the bottom."""
    stacks = [[0, *accumulate(column)] for column in zip(*counts.values(), strict=True)]
    axis = _Axis([stack[-1] for stack in stacks])

    def path(level: int) -> str:
        return "".join(
            f"M{at * _COLUMN + 1} {axis.y(stack[level])}V{axis.y(stack[level + 1])}"
            f"h{_COLUMN - 2}V{axis.y(stack[level])}z"
            for at, stack in enumerate(stacks)
            if stack[level + 1] != stack[level]
        )

    series = [
        Series(name, [str(count) for count in row], path(level))
        for level, (name, row) in enumerate(counts.items())
    ]
    return Chart(times, series, axis.marks(0))


class _Axis:
    """It takes in zero, so that a small change looks small, and ends on round numbers."""

    def __init__(self, values: Sequence[int]) -> None:
        low, high = min(0, *values), max(0, *values)
        wanted = max(-((low - high) // 4), 1)
        magnitude: int = 10 ** (len(str(wanted)) - 1)
        self._step: int = next(n * magnitude for n in (1, 2, 5, 10) if n * magnitude >= wanted)
        self._low = low // self._step * self._step
        self._high = max(-(-high // self._step) * self._step, self._low + self._step)

    def y(self, value: int) -> int:
        return (self._high - value) * _HEIGHT // (self._high - self._low)

    def marks(self, decimals: int) -> list[str]:
        """Without the decimals, if they are zero in all of them."""
        spare = 0 if self._step % 10**decimals else decimals
        values = range(self._high, self._low - 1, -self._step)
        return [format_amount(value // 10**spare, decimals - spare) for value in values]

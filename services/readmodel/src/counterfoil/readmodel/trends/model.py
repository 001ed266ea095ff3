"""Each change to a sum is also kept by when it was recorded, in slots of three sizes.

A total at an earlier moment is then today's, less the changes since.
"""

from dataclasses import dataclass
from datetime import datetime

from counterfoil.common.money import SignedAmount
from counterfoil.common.vocabulary import Span

FINEST, HALF_HOUR, DAY = 5, 1800, 86_400
# For how many seconds the smaller slots are kept. Days are kept for ever.
KEPT = {FINEST: DAY, HALF_HOUR: 2 * DAY}


@dataclass(frozen=True)
class Scale:
    slot: int
    step: int
    points: int


SCALES: dict[Span, Scale] = {
    "minutes": Scale(FINEST, 15, 60),
    "day": Scale(HALF_HOUR, HALF_HOUR, 48),
    "month": Scale(DAY, DAY, 30),
    "year": Scale(DAY, 7 * DAY, 52),
}


@dataclass
class Interval:
    start: datetime
    journals: int


@dataclass
class Activity:
    interval_seconds: int
    intervals: list[Interval]
    as_of: datetime | None
    lag_ms: int | None


@dataclass
class Levels:
    float: SignedAmount
    liabilities: SignedAmount
    deposits: SignedAmount
    loans: SignedAmount
    headroom: SignedAmount
    fx_position: SignedAmount
    overdrafts: SignedAmount


@dataclass
class Point(Interval):
    """`payments` were made in the interval, and go by their status now. `totals` are at its end."""

    payments: dict[str, int]
    totals: Levels | None


@dataclass
class Trend:
    span: Span
    interval_seconds: int
    intervals: list[Point]
    as_of: datetime | None
    lag_ms: int | None

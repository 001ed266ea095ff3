"""The book over time."""

from datetime import datetime

from msgspec import Struct

from counterfoil.common.vocabulary import Span


class Levels(Struct):
    float: str
    liabilities: str
    deposits: str
    loans: str
    headroom: str
    fx_position: str
    overdrafts: str


class Point(Struct):
    """`payments` were made in the interval, and go by their status now. `totals` are at its end."""

    start: datetime
    journals: int
    payments: dict[str, int]
    totals: Levels | None


class Trend(Struct):
    span: Span
    interval_seconds: int
    intervals: list[Point]
    as_of: datetime | None
    lag_ms: int | None

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import fields
from datetime import datetime
from typing import get_args

from counterfoil.common.messages.payments import PaymentStatus
from counterfoil.common.vocabulary import Span
from counterfoil.readmodel.book.rules import consolidated, currency_totals
from counterfoil.readmodel.trends.model import DAY, KEPT, SCALES, Levels, Point

# An interval's start, and the change to each series in it.
Changes = tuple[datetime, Mapping[str, int]]


def slots(changes: Mapping[tuple[int, str], int]) -> Counter[tuple[int, int, str]]:
    """From changes by second and series, to changes by slot's size, slot's start and series."""
    spread: Counter[tuple[int, int, str]] = Counter()
    for (second, series), change in changes.items():
        if change:
            for size in (*KEPT, DAY):
                spread[size, second - second % size, series] += change
    return spread


def span_covering(seconds: float) -> Span:
    """The shortest, up to a month."""
    short: tuple[Span, ...] = ("minutes", "day")
    return next((s for s in short if seconds <= SCALES[s].step * SCALES[s].points), "month")


def points_backwards(
    intervals: Sequence[Changes],
    currency: str | None,
    now: Mapping[str, int],
    decimals: int,
    ratio: str,
    regions: Collection[str],
) -> Iterator[Point]:
    """`now` has the currency's totals by heading."""
    totals, statuses = Counter(now), get_args(PaymentStatus)
    for start, changes in reversed(intervals):
        yield Point(
            start,
            changes.get("journals", 0),
            {status: changes.get(f"payments.{status}", 0) for status in statuses},
            _levels(consolidated(totals, regions), decimals, ratio) if currency else None,
        )
        for series, change in changes.items():
            of, _, heading = series.partition(".")
            if of == currency:
                totals[heading] -= change


def _levels(by_heading: Mapping[str, int], decimals: int, ratio: str) -> Levels:
    totals = currency_totals(by_heading, decimals, ratio)
    return Levels(*(getattr(totals, field.name) for field in fields(Levels)))

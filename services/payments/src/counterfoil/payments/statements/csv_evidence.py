"""Tells whether lines that were stored earlier could have been read from a CSV, by any profile."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from decimal import Decimal, InvalidOperation
from functools import partial
from typing import IO

from counterfoil.common.tabular.cells import Unreadable
from counterfoil.payments.statements import text
from counterfoil.payments.statements.csv_cells import Days
from counterfoil.payments.statements.csv_columns import find_layout
from counterfoil.payments.statements.model import Profile

# Letters outside ASCII depend on the profile's encoding.
_NOT_PLAIN = re.compile(r"[^a-z0-9]+")


@dataclass(frozen=True, slots=True)
class StoredLine:
    row: int
    day: date
    amount: Decimal
    text: str


def found_in(
    source: IO[bytes], profile: Profile, lines: Iterable[StoredLine]
) -> Iterator[StoredLine]:
    """The lines whose row in this file has their date, amount and words, in whichever columns."""
    by_row = defaultdict[int, list[StoredLine]](list)
    for line in lines:
        by_row[line.row].append(line)
    encoding = text.encoding_of(source, profile.encoding)
    layout = find_layout(partial(text.lines, source, encoding), profile)
    orders = [Days(layout, Profile(dates=order)) for order in ("dmy", "mdy", "ymd")]
    for number, cells in layout.table.rows():
        if not by_row:
            return
        if wanted := by_row.pop(number, None):
            days, amounts = set(_days(cells, orders)), set(_amounts(cells))
            words = _NOT_PLAIN.sub("", "".join(cells).lower())
            for line in wanted:
                said = all(word in words for word in _NOT_PLAIN.split(line.text.lower()))
                if said and line.day in days and abs(line.amount) in amounts:
                    yield line


def _days(cells: list[str], orders: list[Days]) -> Iterator[date]:
    for cell in cells:
        for order in orders:
            with suppress(Unreadable):
                yield order[cell]


def _amounts(cells: list[str]) -> Iterator[Decimal]:
    for cell in cells:
        for mark in ".,":
            with suppress(InvalidOperation):
                yield Decimal(re.sub(f"[^0-9{mark}]", "", cell).replace(",", "."))

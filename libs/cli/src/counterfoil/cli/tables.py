"""Plain columns for a terminal. No cell is ever cut or wrapped, and data cannot steer the screen.

Rich's tables shrink cells to fit and hold every row in memory, so they are not used.
"""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import chain, islice

from rich.cells import cell_len

# Controls, formatting (such as a right-to-left override), surrogates and line separators.
_UNSAFE = {"Cc", "Cf", "Cs", "Zl", "Zp"}
# Widths are settled this many rows at a time, so that a long listing starts at once.
_ROWS = 1000


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _UNSAFE else c for c in text)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A heading that begins with ">" has its column aligned to the right."""
    right = [heading.startswith(">") for heading in headings]
    widths = [0] * len(headings)
    remaining = chain([[heading.lstrip(">") for heading in headings]], rows)
    while block := [list(map(_cell, row)) for row in islice(remaining, _ROWS)]:
        for row in block:
            widths = list(map(max, widths, map(cell_len, row)))
        for row in block:
            print("  ".join(map(_padded, row, widths, right)).rstrip())


def print_fields(fields: Mapping[str, object]) -> None:
    """One thing, a field a line. Empty fields are left out."""
    width = max(map(len, fields))
    for name, value in fields.items():
        if text := _cell(value):
            print(f"{name:<{width}}  {text}")


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case datetime():
            return f"{value.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
        case dict():
            return printable(", ".join(f"{key}={text}" for key, text in value.items()))
    return printable(str(value))


def _padded(text: str, width: int, right: bool) -> str:
    space = " " * (width - cell_len(text))
    return space + text if right else text + space

"""Plain columns for a terminal. No cell is ever cut or wrapped, and data cannot steer the screen.

Rich's tables shrink cells to fit and hold every row in memory, so they are not used.
"""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import chain, islice
from typing import TypeVar

Item = TypeVar("Item")

# Controls, formatting (such as a right-to-left override), surrogates and line separators.
_UNSAFE = {"Cc", "Cf", "Cs", "Zl", "Zp"}
_ROWS = 1000


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if unicodedata.category(c) in _UNSAFE else c for c in text)


def blocks(rows: Iterable[Item]) -> Iterator[list[Item]]:
    """A long listing is laid out and written a block at a time, so that it starts at once."""
    remaining = iter(rows)
    while block := list(islice(remaining, _ROWS)):
        yield block


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A heading that begins with ">" has its column aligned to the right."""
    widths = [0] * len(headings)
    for block in blocks(chain([[heading.lstrip(">") for heading in headings]], rows)):
        columns = []
        for at, values in enumerate(zip(*block, strict=True)):
            cells = list(map(_cell, values))
            sizes = list(map(_measure_for(cells), cells))
            width = widths[at] = max(widths[at], *sizes)
            pad = str.rjust if headings[at].startswith(">") else str.ljust
            columns.append([pad(c, width + len(c) - n) for c, n in zip(cells, sizes, strict=True)])
        print("\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True)))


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
        case str():
            return printable(value)
        case datetime():
            return f"{value.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
        case dict():
            return printable(", ".join(f"{key}={text}" for key, text in value.items()))
    return printable(str(value))


def _measure_for(cells: list[str]) -> Callable[[str], int]:
    """Beyond ASCII, a character may take two columns of the screen, or none."""
    if all(map(str.isascii, cells)):
        return len
    from rich.cells import cell_len

    return cell_len

"""A table is a header and rows of text that can be read any number of times."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeAlias

from counterfoil.cli.importing.columns import Columns, is_header
from counterfoil.cli.importing.model import Unreadable

MAX_FILE_BYTES = 4 * 2**30
MAX_ROWS = 50_000_000
MAX_COLUMNS = 256
# Room for the largest metadata that the ledger takes, written as JSON.
MAX_CELL = 400_000
MAX_LINE = 2**20
HEADER_WITHIN = 30

Row: TypeAlias = tuple[int, list[str]]


class Number(str):
    """A cell that its format types as a number: its point is a decimal point in any locale."""


class Rounded(str):
    """A workbook's number that is so long that the spreadsheet may have dropped digits."""


class BrokenFile(Unreadable):
    """Nothing from this row on can be read."""

    def __init__(self, row: int | None, cause: str) -> None:
        super().__init__(cause)
        self.row = row


@dataclass(frozen=True)
class Table:
    name: str
    columns: Columns
    rows: Callable[[], Iterator[Row]]
    # Rows with one number are the entries of one journal.
    nested: bool = False
    # Written by `counterfoil export`, so with decimal points.
    is_export: bool = False

    def cells(self, *roles: str) -> Iterator[str]:
        positions = [self.columns.at[role] for role in roles if role in self.columns.at]
        for _, row in self.rows():
            yield from (row[position] for position in positions if position < len(row))


def find_header(rows: Iterable[Row]) -> Row | None:
    top = list(islice(rows, HEADER_WITHIN))
    for alone in (False, True):
        for number, row in top:
            if is_header(row, alone=alone):
                if len(row) > MAX_COLUMNS:
                    raise BrokenFile(number, f"there are more than {MAX_COLUMNS} columns")
                return number, row
    return None


def lines_of(path: Path, encoding: str) -> Iterator[str]:
    with path.open(encoding=encoding, newline="") as file:
        try:
            while line := file.readline(MAX_LINE):
                if len(line) == MAX_LINE:
                    raise BrokenFile(None, f"a line has more than {MAX_LINE:,} characters")
                yield line
        except UnicodeError:
            raise BrokenFile(
                None,
                f"it is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or name its "
                "encoding, as in --encoding cp1252 or --encoding utf-16",
            ) from None

"""A table is a header and rows of text that can be read any number of times."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from counterfoil.cli.importing.columns import Columns, is_header
from counterfoil.common.tabular.cells import BrokenFile, Row
from counterfoil.common.tabular.delimited import HEADER_WITHIN

MAX_FILE_BYTES = 4 * 2**30
MAX_ROWS = 50_000_000
MAX_COLUMNS = 256
ENCODINGS = "--encoding cp1252 or --encoding utf-16"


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

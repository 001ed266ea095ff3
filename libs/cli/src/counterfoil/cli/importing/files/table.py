"""A table is a header and rows of text that can be read any number of times."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice

from counterfoil.cli.importing.columns import Columns, is_header
from counterfoil.common.tabular.cells import Row
from counterfoil.common.tabular.columns import cells_at, first_header
from counterfoil.common.tabular.delimited import HEADER_WITHIN

MAX_FILE_BYTES = 4 * 2**30
MAX_ROWS = 50_000_000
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
        at = self.columns.at
        return cells_at(self.rows(), [at[role] for role in roles if role in at])


def find_header(rows: Iterable[Row]) -> Row | None:
    top = list(islice(rows, HEADER_WITHIN))
    return first_header(top, is_header) or first_header(top, partial(is_header, alone=True))

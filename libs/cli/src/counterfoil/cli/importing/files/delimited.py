"""CSV, with whichever separator makes sense of the header."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from counterfoil.cli.exporting.model import ACCOUNT_COLUMNS, ENTRY_COLUMNS
from counterfoil.cli.importing.columns import EXPECTED, read_header, role_of
from counterfoil.cli.importing.files.table import (
    HEADER_WITHIN,
    MAX_CELL,
    BrokenFile,
    Row,
    Table,
    find_header,
    lines_of,
)


def read(path: Path, encoding: str) -> Table:
    csv.field_size_limit(MAX_CELL)
    top = list(islice(lines_of(path, encoding), HEADER_WITHIN))
    found = [(mark, head) for mark in ",;\t|" if (head := find_header(_leniently(top, mark)))]
    if not found:
        raise BrokenFile(None, EXPECTED if top else "the file is empty")
    separator, (start, header) = max(found, key=lambda f: sum(map(bool, map(role_of, f[1][1]))))

    def rows() -> Iterator[Row]:
        lines = lines_of(path, encoding)
        for _ in islice(csv.reader(lines, delimiter=separator, skipinitialspace=True), start):
            pass
        # Strictly, so that a quote left open cannot swallow the rows after it.
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        row: Row = (start, header)
        try:
            for row in enumerate(reader, start + 1):
                yield row
        except csv.Error as error:
            cause = f"a quote is misplaced or left open, or a cell is too long ({error})"
            raise BrokenFile(row[0] + 1, cause) from None

    is_export = separator == "," and header in (ACCOUNT_COLUMNS, ENTRY_COLUMNS)
    return Table(str(path), read_header(header), rows, is_export=is_export)


def _leniently(lines: list[str], separator: str) -> Iterator[Row]:
    with suppress(csv.Error):
        yield from enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1)

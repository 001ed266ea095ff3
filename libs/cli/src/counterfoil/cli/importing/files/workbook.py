"""xlsx. Each visible sheet that has a header is a table."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from openpyxl import load_workbook

from counterfoil.cli.importing.columns import EXPECTED, read_header
from counterfoil.cli.importing.files.table import Table, find_header
from counterfoil.common.tabular.cells import BrokenFile, Number, Rounded, Row, Unreadable, quoted
from counterfoil.common.tabular.delimited import MAX_CELL

MAX_UNPACKED = 512 * 2**20
# Sheets are streamed. The other parts, such as shared strings, are held in memory.
MAX_HELD = 64 * 2**20
MAX_PACKING = 200
MAX_SHEET_ROWS = 2**20
_DIGITS_KEPT = 15


def read(path: Path, closing: ExitStack, note: Callable[[str], None]) -> list[Table]:
    with _as_workbook():
        _check_size(path)
        book = load_workbook(
            closing.enter_context(path.open("rb")), read_only=True, data_only=True, keep_links=False
        )
    tables = []
    for sheet in book.worksheets:
        name = f"{path}, sheet {quoted(sheet.title)}"
        if sheet.sheet_state != "visible":
            note(f"{name} is hidden, and was left out.")
        elif header := find_header(_rows(sheet, 0, 0)):
            start, names = header
            rows = partial(_rows, sheet, start, len(names))
            tables.append(Table(name, read_header(names), rows))
        elif any(row for _, row in _rows(sheet, 0, 0)):
            note(f"{name} has no header that names accounts, and was left out.")
    if not tables:
        raise BrokenFile(None, EXPECTED)
    return tables


def _check_size(path: Path) -> None:
    # zipfile never unpacks more than a part's stated size, so these sizes can be trusted.
    with ZipFile(path) as archive:
        sizes = {part.filename: part.file_size for part in archive.infolist()}
    unpacked = sum(sizes.values())
    held = sum(size for name, size in sizes.items() if "worksheets/" not in name)
    if (
        unpacked > min(MAX_UNPACKED, max(2**20, MAX_PACKING * path.stat().st_size))
        or held > MAX_HELD
    ):
        raise BrokenFile(
            None,
            f"it unpacks to {unpacked >> 20:,} MiB. The limits are {MAX_UNPACKED >> 20} MiB, "
            f"{MAX_HELD >> 20} MiB outside the sheets, and {MAX_PACKING} times the file's size. "
            "Save it as CSV",
        )


def _rows(sheet: Any, start: int, width: int) -> Iterator[Row]:
    # Some programs state a sheet's size wrongly, which would cut rows off.
    sheet.reset_dimensions()
    with _as_workbook():
        for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
            if number > MAX_SHEET_ROWS:
                raise BrokenFile(number, f"a sheet has at most {MAX_SHEET_ROWS:,} rows")
            if number > start:
                row = [_text(cell, number) for cell in (cells[:width] if width else cells)]
                while row and not row[-1]:
                    row.pop()
                yield number, row


def _text(cell: object, row: int) -> str:
    if cell is None:
        return ""
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        # The digits that a spreadsheet shows: 0.1 + 0.2 is 0.3 there.
        shown = f"{cell:.{_DIGITS_KEPT}g}"
        digits = shown.partition("e")[0].replace(".", "").lstrip("-0")
        is_long = len(digits) == _DIGITS_KEPT or abs(cell) >= 10**_DIGITS_KEPT
        return Rounded(cell) if is_long else Number(shown)
    text = str(cell)
    if len(text) > MAX_CELL:
        raise BrokenFile(row, f"a cell has more than {MAX_CELL:,} characters")
    return text


@contextmanager
def _as_workbook() -> Iterator[None]:
    # openpyxl warns of the styles and extensions that it drops, none of which hold values.
    warnings.filterwarnings("ignore", module="openpyxl")
    try:
        yield
    except Unreadable:
        raise
    except Exception as error:  # openpyxl lets through whatever a damaged part provokes
        raise BrokenFile(None, f"it is not a readable xlsx workbook ({error!r:.200})") from None

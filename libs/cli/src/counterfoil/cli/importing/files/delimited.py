from functools import partial
from pathlib import Path

from counterfoil.cli.exporting.model import ACCOUNT_COLUMNS, ENTRY_COLUMNS
from counterfoil.cli.importing.columns import EXPECTED, read_header, role_of
from counterfoil.cli.importing.files.table import ENCODINGS, Table, find_header
from counterfoil.common.tabular.delimited import find_table, lines_of

# Exports from before journals could be forced lack that last column.
_EXPORT_HEADERS = (ACCOUNT_COLUMNS, ENTRY_COLUMNS, ENTRY_COLUMNS[:-1])


def read(path: Path, encoding: str) -> Table:
    lines = partial(lines_of, path, encoding, ENCODINGS)
    found = find_table(lines, find_header, role_of, EXPECTED)
    is_export = found.separator == "," and found.header in _EXPORT_HEADERS
    return Table(str(path), read_header(found.header), found.rows, is_export=is_export)

"""Reads all the files into a plan: accounts first, then opening balances, then history."""

import io
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from counterfoil.cli.failure import Failure
from counterfoil.cli.importing.accounts import read_accounts
from counterfoil.cli.importing.cells import Cells
from counterfoil.cli.importing.columns import Holds
from counterfoil.cli.importing.files import delimited, json_lines
from counterfoil.cli.importing.files.table import MAX_FILE_BYTES, Table
from counterfoil.cli.importing.history import read_entries, read_transfers
from counterfoil.cli.importing.model import PROBLEMS_KEPT, Options, Report
from counterfoil.cli.importing.plan import MAX_TABLES, Plan
from counterfoil.common.tabular.cells import BrokenFile, Unreadable, quoted
from counterfoil.common.tabular.columns import refuse_unread_dates


def read_files(paths: Sequence[Path], plan: Plan, options: Options, report: Report) -> None:
    try:
        io.TextIOWrapper(io.BytesIO(), options.encoding)
    except LookupError:
        raise Failure(f"--encoding: {quoted(options.encoding)} is not an encoding.") from None
    with ExitStack() as closing:
        tables: list[tuple[Path, Table]] = []
        for path in dict.fromkeys(paths):
            with _reporting(str(path), report):
                tables += ((path, table) for table in _tables(path, options, closing, report))
        if len(tables) > MAX_TABLES:
            raise Failure(f"One import takes at most {MAX_TABLES:,} files and sheets.")
        tables.sort(key=lambda pair: min(pair[1].columns.holds, Holds.TRANSFERS))
        for path, table in tables:
            if report.problem_count < PROBLEMS_KEPT:
                with _reporting(table.name, report):
                    _read(path, table, plan, options, report)
    if plan.repeated:
        report.note(f"Journals that are in more than one file, and count once: {plan.repeated:,}.")


def _tables(path: Path, options: Options, closing: ExitStack, report: Report) -> list[Table]:
    if not path.is_file():
        raise Unreadable("it is not a regular file" if path.exists() else "there is no such file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Unreadable(f"it is larger than {MAX_FILE_BYTES >> 30} GiB; split it")
    match path.suffix.lower():
        case ".xlsx" | ".xlsm":
            from counterfoil.cli.importing.files import workbook  # openpyxl is slow to load

            return workbook.read(path, closing, report.note)
        case ".jsonl" | ".ndjson" | ".json":
            return [json_lines.read(path, options.encoding)]
        case ".xls" | ".ods" | ".numbers":
            raise Unreadable("this format cannot be read; save it as xlsx or CSV")
    return [delimited.read(path, options.encoding)]


def _read(path: Path, table: Table, plan: Plan, options: Options, report: Report) -> None:
    if table.columns.holds >= Holds.TRANSFERS and "date" not in table.columns.at:
        # They would be posted again once the column was renamed.
        refuse_unread_dates(table.rows(), table.columns.ignored, "date the journals today")
    names = ", ".join(quoted(name) for name in table.columns.ignored.values() if name)
    if names and not table.is_export:
        report.note(f"{table.name} has columns that were left out: {names}.")
    cells = Cells(table, options, report)
    plan.begin(str(path), table.name, is_export=table.is_export)
    try:
        match table.columns.holds:
            case Holds.TRANSFERS:
                read_transfers(cells, plan)
            case Holds.ENTRIES:
                read_entries(cells, plan)
            case _:
                read_accounts(cells, plan, options)
    finally:
        plan.flush()


@contextmanager
def _reporting(name: str, report: Report) -> Iterator[None]:
    try:
        yield
    except Unreadable as cause:
        report.complain(name, cause.row if isinstance(cause, BrokenFile) else None, cause)

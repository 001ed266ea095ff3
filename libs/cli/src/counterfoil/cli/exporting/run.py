"""An export is written beside its destination and renamed, so it appears whole or not at all."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal, TextIO

from counterfoil.cli.exporting import beancount, sheets
from counterfoil.cli.exporting.model import Exported
from counterfoil.cli.exporting.snapshot import Snapshot
from counterfoil.cli.failure import Failure
from counterfoil.cli.target import Target
from counterfoil.common.database import reading

# The snapshot takes no locks that a writer needs, so it may wait on a slow disk.
_SESSION = {"cursor_tuple_fraction": "1", "idle_in_transaction_session_timeout": "0"}


async def export_books(
    target: Target,
    output: Path,
    format: Literal["csv", "beancount"],
    show: Callable[[str, int, int | None], None] = lambda *_: None,
) -> Exported:
    if os.path.lexists(output):
        raise Failure(f"{output} already exists. Remove it, or name another.")
    if not output.parent.is_dir():
        raise Failure(f"There is no folder {output.parent}.")
    if format == "csv" and output.suffix.lower() == ".csv":
        raise Failure(f"A CSV export is a folder of two files. Try: {output.with_suffix('')}")
    with TemporaryDirectory(prefix=".counterfoil-export-", dir=output.parent) as scratch:
        draft = Path(scratch, "draft")
        async with (
            reading(target.dsn("ledger"), "ledger", **_SESSION) as connection,
            connection.transaction(isolation="repeatable_read", readonly=True),
        ):
            snapshot = Snapshot(connection, show)
            exported = Exported(*await snapshot.counts())
            if holds := await snapshot.open_holds():
                exported.notes.append(f"Open holds, which an export leaves out: {holds:,}.")
            if format == "beancount":
                with _durable(draft, "utf-8") as file:
                    exported.notes += await beancount.write(snapshot, file)
            else:
                draft.mkdir()
                # Without the byte-order mark, Excel would not read it as UTF-8.
                with _durable(draft / "accounts.csv", "utf-8-sig") as file:
                    await sheets.write_accounts(snapshot, file)
                with _durable(draft / "entries.csv", "utf-8-sig") as file:
                    await sheets.write_entries(snapshot, file)
        draft.rename(output)
    return exported


@contextmanager
def _durable(path: Path, encoding: str) -> Iterator[TextIO]:
    with path.open("x", encoding=encoding, newline="") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())

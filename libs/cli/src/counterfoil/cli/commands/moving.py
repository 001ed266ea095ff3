"""Commands that move books in and out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from counterfoil.cli.commands.options import Data, Json
from counterfoil.cli.failure import Failure
from counterfoil.cli.views import print_json

app = typer.Typer()


@app.command("import")
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    check: Annotated[bool, typer.Option("--check", help="Only check; write nothing.")] = False,
    opening_date: Annotated[
        datetime | None,
        typer.Option(formats=["%Y-%m-%d"], help="The date of opening balances that give none."),
    ] = None,
    equity: Annotated[
        str, typer.Option(help="The other side of opening balances, without its currency.")
    ] = "equity.opening",
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark in amounts.")
    ] = None,
    dates: Annotated[
        Literal["dmy", "mdy"] | None, typer.Option(help="The order in dates like 01/02/2024.")
    ] = None,
    encoding: Annotated[
        str, typer.Option(help="Of text files. UTF-8 by default.", show_default=False)
    ] = "utf-8-sig",
    source: Annotated[
        str, typer.Option(help="The system that the files are from, if ids or rows may clash.")
    ] = "",
    allow_changes: Annotated[
        bool, typer.Option("--allow-changes", help="Post new rows among rows imported before.")
    ] = False,
    data: Data = None,
    json: Json = False,
) -> None:
    """Load accounts, opening balances and history from CSV, xlsx or JSON Lines."""
    import asyncio

    from counterfoil.cli.importing import summary
    from counterfoil.cli.importing.model import Options
    from counterfoil.cli.importing.run import import_files
    from counterfoil.cli.target import Target

    options = Options(
        check=check,
        decimal=decimal,
        dates=dates,
        encoding=encoding,
        opening_date=opening_date.date() if opening_date else None,
        equity=equity,
        source=source,
        allow_changes=allow_changes,
    )
    with _progress_bar() as show:
        report = asyncio.run(import_files(Target.find(data), files, options, show))
    if json:
        print_json(report)
    else:
        for line in summary.lines(report):
            typer.echo(line)
    if not report.ok:
        raise Failure(summary.failure(report))


@app.command()
def export(
    output: Annotated[Path, typer.Argument(help="A new folder for CSV, or a file for Beancount.")],
    format: Annotated[
        Literal["csv", "beancount"] | None,
        typer.Option(help="By default, beancount if OUTPUT ends in .beancount or .bean."),
    ] = None,
    data: Data = None,
) -> None:
    """Write the books, as they are at one moment, as CSV or Beancount."""
    import asyncio

    from counterfoil.cli.exporting.run import export_books
    from counterfoil.cli.target import Target

    format = format or ("beancount" if output.suffix.lower() in (".beancount", ".bean") else "csv")
    with _progress_bar() as show:
        done = asyncio.run(export_books(Target.find(data), output, format, show))
    for note in done.notes:
        typer.echo(f"Note: {note}")
    typer.echo(f"Wrote {output}. Accounts: {done.accounts:,}. Journals: {done.journals:,}.")


@contextmanager
def _progress_bar() -> Iterator[Callable[[str, int, int | None], None]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        disable=not console.is_terminal,
    ) as bar:

        def show(stage: str, done: int, total: int | None) -> None:
            if not bar.tasks or bar.tasks[0].description != stage:
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(stage, total=total, completed=done)
            bar.update(bar.task_ids[0], completed=done)

        yield show

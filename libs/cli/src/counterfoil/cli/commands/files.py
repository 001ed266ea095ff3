"""Commands for files of payments."""

from pathlib import Path
from typing import Annotated

import typer

from counterfoil.cli import views
from counterfoil.cli.commands import daily
from counterfoil.cli.commands.daily import Limit, Wait
from counterfoil.cli.commands.options import Data, Json
from counterfoil.cli.failure import Failure
from counterfoil.common.vocabulary import FileStatus, PaymentStatus

app = typer.Typer(name="files", help="Pay lists in pain.001 or CSV.", no_args_is_help=True)

File = Annotated[str, typer.Argument(metavar="ID", help="The file's id.")]


@app.command()
def send(
    path: Annotated[Path, typer.Argument(metavar="FILE")],
    encoding: Annotated[
        str | None, typer.Option(help="Of a CSV file that is not Unicode, such as cp1252.")
    ] = None,
    wait: Wait = 60,
    data: Data = None,
    json: Json = False,
) -> None:
    """Pay a file. Sent twice, it pays once."""
    with daily.repeatable(data) as client:
        file = client.files.send(path, encoding=encoding, wait=wait)
    views.show(file, views.files.file, json)
    which = f"See: counterfoil files lines {file.id} --status"
    if file.status == "paying":
        daily.undecided("It is still being paid.", None)
    if count := file.counts.needs_attention:
        daily.stop_undecided(f"Lines that need attention: {count:,}. {which} needs_attention")
    if count := file.counts.failed:
        raise Failure(f"Lines that failed: {count:,}. {which} failed")


@app.command("list")
def list_files(
    status: FileStatus | None = None,
    sender: str | None = None,
    limit: Limit = 100,
    data: Data = None,
    json: Json = False,
) -> None:
    """List files, newest first."""
    with daily.connect(data, "payments") as client:
        found = client.files.search(status=status, sender=sender, page_size=daily.page_size(limit))
        views.show_list(found, views.files.files, limit, json)


@app.command()
def show(file: File, data: Data = None, json: Json = False) -> None:
    """Show how a file stands, or why it was refused."""
    with daily.connect(data, "payments") as client:
        views.show(client.files.get(file), views.files.file, json)


@app.command()
def lines(
    file: File,
    status: PaymentStatus | None = None,
    limit: Limit = 100,
    data: Data = None,
    json: Json = False,
) -> None:
    """List a file's lines with their payments."""
    with daily.connect(data, "payments") as client:
        found = client.files.lines(file, status=status, page_size=daily.page_size(limit))
        views.show_list(found, views.files.lines, limit, json)


@app.command()
def report(file: File, data: Data = None) -> None:
    """Print a file's pain.002."""
    with daily.connect(data, "payments") as client:
        views.show_file(client.files.report(file))

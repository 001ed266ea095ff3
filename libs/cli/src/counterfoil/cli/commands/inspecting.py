"""The command that reads a bank file, with no stack."""

from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import Annotated

import typer

from counterfoil.cli.commands.options import Json
from counterfoil.cli.tables import print_fields, print_table, printable
from counterfoil.cli.views import print_json

app = typer.Typer()


@app.command()
def inspect(
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    profile: Annotated[
        Path | None, typer.Option(metavar="FILE", help="JSON that settles what a CSV leaves open.")
    ] = None,
    json: Json = False,
) -> None:
    """Give the totals and problems of a statement or payment file. Exit 1 if it cannot be read."""
    from counterfoil.payments.statements import inspection

    saved = profile.read_bytes() if profile else None
    with file.open("rb") as source:
        found = inspection.inspect(source if source.seekable() else BytesIO(source.read()), saved)
    statements = found.statements if isinstance(found, inspection.OfStatements) else []
    if json:
        print_json(asdict(found))
    else:
        if found.entries or statements:
            fields = {"format": found.format, "entries": found.entries, "statuses": found.statuses}
            print_fields(fields)
        if statements:
            keys = ("account", "currency", "first_day", "last_day", "opening", "closing")
            print_table(
                ("account", "currency", "from", "to", ">opening", ">closing"),
                [[statement[key] or "" for key in keys] for statement in statements],
            )
        if found.totals:
            rows = [(code, *total.values()) for code, total in found.totals.items()]
            print_table(("currency", ">credits", ">debits"), rows)
        for problem in found.problems:
            print(f"problem: {printable(problem)}")
    if not (found.entries or statements):
        raise typer.Exit(1)

"""The command that reads a bank file, with no stack."""

from dataclasses import asdict
from io import BytesIO
from pathlib import Path
from typing import Annotated

import typer

from counterfoil.cli.commands.options import Json, print_json

app = typer.Typer()


@app.command()
def inspect(file: Annotated[Path, typer.Argument(metavar="FILE")], json: Json = False) -> None:
    """Give the totals and problems of a pain.001 or pacs message. Exit 1 if it cannot be read."""
    from counterfoil.cli.tables import print_fields, print_table, printable
    from counterfoil.payments.iso20022 import inspection

    with file.open("rb") as source:
        found = inspection.inspect(source if source.seekable() else BytesIO(source.read()))
    if json:
        print_json(asdict(found))
    else:
        if found.entries:
            fields = {"format": found.format, "entries": found.entries, "statuses": found.statuses}
            print_fields(fields)
        if found.totals:
            rows = [(code, *total.values()) for code, total in found.totals.items()]
            print_table(("currency", ">credits", ">debits"), rows)
        for problem in found.problems:
            print(f"problem: {printable(problem)}")
    if not found.entries:
        raise typer.Exit(1)

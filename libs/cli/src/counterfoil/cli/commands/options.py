"""What several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    Path | None,
    typer.Option(envvar="COUNTERFOIL_DATA", help="The local stack's folder.", file_okay=False),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def print_json(value: object) -> None:
    from msgspec import json

    print(json.format(json.encode(value)).decode())


def progress(line: str) -> None:
    typer.echo(line, err=True)

"""What several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[
    Path | None,
    typer.Option(envvar="COUNTERFOIL_DATA", help="The local stack's folder.", file_okay=False),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def progress(line: str) -> None:
    typer.echo(line, err=True)

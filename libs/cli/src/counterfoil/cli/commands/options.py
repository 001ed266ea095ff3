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
    """In ASCII, so that it is the same in any locale, and harmless on a terminal."""
    import json

    import msgspec

    print(json.dumps(json.loads(msgspec.json.encode(value)), indent=2))


def progress(line: str) -> None:
    typer.echo(line, err=True)

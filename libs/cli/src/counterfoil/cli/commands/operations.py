"""Commands that check and mend a running system, local or deployed."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from counterfoil.cli.commands import daily
from counterfoil.cli.commands.options import Data, Json, progress
from counterfoil.cli.failure import Failure
from counterfoil.cli.views import print_json

app = typer.Typer()


@app.command()
def verify(
    data: Data = None,
    wait: Annotated[float, typer.Option(min=0, help="Seconds allowed for writes to settle.")] = 5,
    head: Annotated[
        Path | None,
        typer.Option(help="A file from `counterfoil seal`, which the books must match."),
    ] = None,
    alone: Annotated[bool, typer.Option("--alone", help="Leave out the other regions.")] = False,
    json: Json = False,
) -> None:
    """Audit the books, payments and read model. Exits 1 with what differs."""
    from counterfoil.cli.target import Target
    from counterfoil.cli.verify.command import run

    report = run(Target.find(data), wait, head, alone)
    if json:
        print_json(report)
    elif report.faults:
        print(*report.first_faults, sep="\n")
    else:
        print(f"All agree. Accounts: {report.accounts:,}. Journals: {report.journals:,}.")
    if report.faults:
        raise Failure(f"Differences found: {report.faults:,}.")


@app.command()
def seal(data: Data = None) -> None:
    """Seal the books and print the chain's head, to keep elsewhere for `verify --head`."""
    with daily.connect(data) as client:
        print_json(client.seals.seal())


@app.command()
def rebuild(what: Literal["positions", "snapshots", "readmodel"], data: Data = None) -> None:
    """Recompute derived state from the record."""
    import asyncio

    from counterfoil.cli import rebuilding
    from counterfoil.cli.target import Target

    target = Target.find(data)
    if what == "positions":
        print(f"Positions that were wrong: {asyncio.run(rebuilding.positions(target)):,}.")
    elif what == "snapshots":
        asyncio.run(rebuilding.snapshots(target))
        print("The snapshots are rebuilt.")
    else:
        asyncio.run(rebuilding.readmodel(target, progress))
        print("The read model is rebuilt.")


@app.command()
def republish(data: Data = None) -> None:
    """Publish all history on the event topics again, after Kafka has lost it."""
    import asyncio

    from counterfoil.cli import rebuilding
    from counterfoil.cli.target import Target

    asyncio.run(rebuilding.republish(Target.find(data), print))

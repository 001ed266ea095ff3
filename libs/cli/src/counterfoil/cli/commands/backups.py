"""Commands that back the bank up, and bring it back."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from counterfoil.cli.commands.options import Data, Json, progress
from counterfoil.cli.failure import Failure
from counterfoil.cli.tables import printable
from counterfoil.cli.views import print_json

if TYPE_CHECKING:
    from counterfoil.cli.backups.recovering import Recovered

app = typer.Typer()

Backup = Annotated[Path, typer.Argument(metavar="FOLDER", file_okay=False)]

_NEXT = "Start the services, then run `counterfoil recover`. The rails are held until then."
_SHOWN = 100


@app.command()
def backup(folder: Backup, data: Data = None) -> None:
    """Copy every service's database into a new folder. The bank goes on running."""
    import asyncio

    from counterfoil.cli.backups import dumping, places

    async def run() -> None:
        async with places.existing(data) as place:
            made = await dumping.back_up(place.target, folder, place.sandbox)
        print(f"Backed up to {folder}, as of {made.taken_at:%Y-%m-%d %H:%M:%S} UTC.")

    asyncio.run(run())


@app.command()
def restore(
    folder: Backup,
    data: Data = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="SERVICE", help="Leave the others as they are.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Destroy the data that is there now.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Only see that the backup is whole.")
    ] = False,
) -> None:
    """Load a backup, with the services stopped. If it is cut short, run it again."""
    import asyncio

    from counterfoil.cli.backups import archive, loading, marking, places

    services, manifest = _services(only), archive.check(folder)
    when = f"{manifest.taken_at:%Y-%m-%d %H:%M:%S} UTC"
    if check:
        return print(f"The backup of {when} is whole.")

    async def run() -> None:
        async with places.to_restore(data, manifest.sandbox) as place:
            epoch = await loading.restore(
                place.target, folder, manifest, services, replace, progress
            )
            if manifest.one_moment and not only and not place.has_kafka:
                await marking.free_ledger(place.target)  # nothing here knows more than it does
        print(f"Restored the backup of {when}, in epoch {epoch}.\n{_NEXT}")

    return asyncio.run(run())


@app.command()
def restored(
    services: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SERVICE]...", help="Those that went back. All, if left out."),
    ] = None,
    data: Data = None,
) -> None:
    """Say that a database was restored by other means, before its service starts."""
    import asyncio

    from counterfoil.cli.backups import marking, places

    async def run() -> None:
        named = _services(services)
        async with places.existing(data) as place:
            print(f"The books are in epoch {await marking.mark(place.target, named)}.\n{_NEXT}")

    asyncio.run(run())


@app.command()
def recover(
    data: Data = None,
    accept_losses: Annotated[
        bool,
        typer.Option("--accept-losses", help="Cover what is missing from suspense, and go on."),
    ] = False,
    without_kafka: Annotated[
        bool, typer.Option("--without-kafka", help="Take nothing from Kafka's events.")
    ] = False,
    since: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%dT%H:%M:%S%z"],
            metavar="TIME",
            help="Look no further back than this, such as 2030-01-31T09:00:00Z.",
        ),
    ] = None,
    wait: Annotated[float, typer.Option(min=0, help="Seconds allowed for writes to settle.")] = 30,
    json: Json = False,
) -> None:
    """After a restore, write again what was lost, audit, and release the rails."""
    import asyncio
    import logging

    from counterfoil.cli.backups import places
    from counterfoil.cli.backups.recovering import Recovery
    from counterfoil.cli.target import Target
    from counterfoil.common.settings import Settings

    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    target, kafka = Target.find(data), None if without_kafka else places.kafka_of(data)
    recovery = Recovery(target, Settings(), kafka, accept_losses, since, wait, progress)
    report = asyncio.run(recovery.run())
    if json:
        print_json(report)
    else:
        _show(report)
    if not report.released:
        held = "The ledger and the rails" if report.lost else "The rails"
        raise Failure(
            f"{held} are still held. Mend this and run it again, or pass --accept-losses."
        )


def _services(named: list[str] | None) -> list[str]:
    from counterfoil.cli.stack.folder import SERVICES

    if unknown := [name for name in named or () if name not in SERVICES]:
        raise Failure(f"There is no service {unknown[0]!a}. There are {', '.join(SERVICES)}.")
    return [service for service in SERVICES if not named or service in named]


def _show(report: "Recovered") -> None:
    counts = "; ".join(f"{what}: {count:,}" for what, count in report.recovered.items())
    print(f"Recovered {counts}." if counts else "Nothing was found to write again.")
    for heading, lines in (
        ("Could not be written again", [f"{id}: {why}" for id, why in report.lost.items()]),
        ("For a person", report.to_do),
        ("The audit found", report.differences),
    ):
        if lines:
            print(f"{heading}:", *map(printable, lines[:_SHOWN]), sep="\n  ")
        if len(lines) > _SHOWN:
            print(f"  and {len(lines) - _SHOWN:,} more, which --json lists")
    if report.released:
        print("The rails are released.")

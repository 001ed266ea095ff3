"""Commands for what the consumers could not handle, across all services."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any, get_args

import typer

from counterfoil.cli.commands.options import Data, Json, progress
from counterfoil.cli.failure import Failure
from counterfoil.cli.tables import printable
from counterfoil.cli.views import print_json
from counterfoil.common.vocabulary import Service

if TYPE_CHECKING:
    from counterfoil.client import Client

app = typer.Typer(
    name="dead-letters", help="Records that a consumer could not handle.", no_args_is_help=True
)

Ids = Annotated[list[str] | None, typer.Argument(metavar="[ID]...")]
All = Annotated[bool, typer.Option("--all", help="Every parked one.")]


@app.command("list")
def list_letters(data: Data = None, json: Json = False) -> None:
    """Show those that are parked, oldest first in each service."""
    with _parked(data) as (_, letters):
        if json:
            print_json(letters)
            return
    for letter in letters:
        # Both came from outside, so they are shown escaped and cannot steer the terminal.
        cause, preview = letter["cause"], letter["preview"][:100]
        print(f"{letter['id']}  {letter['service']}  {letter['topic']}\n  {cause!r}\n  {preview!r}")
    print(f"Parked: {len(letters)}.")


@app.command()
def replay(ids: Ids = None, every: All = False, data: Data = None) -> None:
    """Hand them to their consumers again."""
    _close("replay", ids or [], every, data)


@app.command()
def discard(ids: Ids = None, every: All = False, data: Data = None) -> None:
    """Take them off the list. The records are kept."""
    _close("discard", ids or [], every, data)


@contextmanager
def _parked(data: Data) -> Iterator[tuple["Client", list[dict[str, Any]]]]:
    from msgspec import to_builtins

    from counterfoil.cli.target import Target

    target, letters = Target.find(data), []
    with target.client() as client:
        for service in get_args(Service):
            if service in target.urls:
                found = client.admin.dead_letters(service, page_size=1000)
                letters += [{"service": service, **to_builtins(letter)} for letter in found]
            else:
                progress(f"{service} was not asked: COUNTERFOIL_URLS__{service.upper()} is unset.")
        yield client, letters


def _close(verb: str, ids: list[str], every: bool, data: Data) -> None:
    """One that fails does not stop the rest."""
    from counterfoil.client.errors import CounterfoilError

    if bool(ids) == every:
        raise Failure("Name some ids, or pass --all.")
    with _parked(data) as (client, parked):
        letters = [letter for letter in parked if every or letter["id"] in ids]
        if unknown := set(ids) - {letter["id"] for letter in letters}:
            raise Failure(f"No parked dead letter has the id {', '.join(sorted(unknown))}.")
        admin, failures = client.admin, 0
        close = admin.replay_dead_letter if verb == "replay" else admin.discard_dead_letter
        for letter in letters:
            try:
                outcome: str = close(letter["service"], letter["id"]).status
            except CounterfoilError as error:
                outcome, failures = printable(str(error)), failures + 1
            print(f"{letter['id']}: {outcome}")
    if failures:
        raise Failure(f"{failures} of {len(letters)} are still parked.")

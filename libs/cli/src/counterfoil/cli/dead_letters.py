"""`counterfoil dead-letters`: what the consumers could not handle, across all services."""

from collections.abc import Callable, Collection
from typing import Any, get_args

from msgspec import to_builtins

from counterfoil.cli.failure import Failure
from counterfoil.cli.tables import printable
from counterfoil.cli.target import Target
from counterfoil.client.errors import CounterfoilError
from counterfoil.common.vocabulary import Service


async def parked(target: Target) -> list[dict[str, Any]]:
    async with target.async_client() as client:
        return [
            {"service": service, **to_builtins(letter)}
            for service in get_args(Service)
            if service in target.urls
            async for letter in client.admin.dead_letters(service, page_size=1000)
        ]


async def act(target: Target, verb: str, ids: Collection[str], say: Callable[[str], None]) -> None:
    """Replay or discard those named, or all if none is. One that fails does not stop the rest."""
    letters = [letter for letter in await parked(target) if not ids or letter["id"] in ids]
    if unknown := set(ids) - {letter["id"] for letter in letters}:
        raise Failure(f"No parked dead letter has the id {', '.join(sorted(unknown))}.")
    failures = 0
    async with target.async_client() as client:
        admin = client.admin
        close = admin.replay_dead_letter if verb == "replay" else admin.discard_dead_letter
        for letter in letters:
            try:
                outcome: str = (await close(letter["service"], letter["id"])).status
            except CounterfoilError as error:
                outcome, failures = printable(str(error)), failures + 1
            say(f"{letter['id']}: {outcome}")
    if failures:
        raise Failure(f"{failures} of {len(letters)} are still parked.")

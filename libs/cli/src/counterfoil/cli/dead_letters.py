"""`counterfoil dead-letters`: what the consumers could not handle, across all services."""

from collections.abc import Callable, Collection
from typing import Any

from counterfoil.cli.failure import Failure
from counterfoil.cli.target import Target, calling


async def parked(target: Target) -> list[dict[str, Any]]:
    letters = []
    async with calling(target) as services:
        for service in target.urls:
            query: dict[str, Any] = {"limit": 1000}
            while True:
                page = await services.call(service, "GET", _path(service), params=query)
                letters += [{"service": service, **letter} for letter in page["items"]]
                if not page["next"]:
                    break
                query["cursor"] = page["next"]
    return letters


async def act(target: Target, verb: str, ids: Collection[str], say: Callable[[str], None]) -> None:
    """Replay or discard those named, or all if none is. One that fails does not stop the rest."""
    letters = [letter for letter in await parked(target) if not ids or letter["id"] in ids]
    if unknown := set(ids) - {letter["id"] for letter in letters}:
        raise Failure(f"No parked dead letter has the id {', '.join(sorted(unknown))}.")
    failures = 0
    async with calling(target) as services:
        for letter in letters:
            path = f"{_path(letter['service'])}/{letter['id']}/{verb}"
            try:
                outcome = (await services.call(letter["service"], "POST", path))["status"]
            except Failure as failure:
                outcome, failures = str(failure), failures + 1
            say(f"{letter['id']}: {outcome}")
    if failures:
        raise Failure(f"{failures} of {len(letters)} are still parked.")


def _path(service: str) -> str:
    return f"/v1/{service}/dead-letters"

"""`counterfoil rebuild` and `republish`: derived state, made again from the record."""

import asyncio
from collections.abc import Callable
from uuid import uuid4

from counterfoil.cli.failure import Failure
from counterfoil.cli.target import Services, Target, calling
from counterfoil.common.database import connected, open_pool
from counterfoil.common.messages.topics import OWNERS
from counterfoil.ledger.rebuilding import rebuild_positions, rebuild_snapshots


async def positions(target: Target) -> int:
    async with connected(target.dsn("ledger"), "ledger") as connection, connection.transaction():
        return await rebuild_positions(connection)


async def snapshots(target: Target) -> None:
    async with open_pool(target.dsn("ledger"), "ledger") as pool:
        await rebuild_snapshots(pool)


async def readmodel(target: Target, say: Callable[[str], None]) -> None:
    id = str(uuid4())
    async with calling(target) as services:
        rebuild = await services.call("readmodel", "POST", "/v1/rebuilds", json={"id": id})
        await _replay(services, {"id": id, "topic": "replay"}, say)
        while rebuild["status"] == "building":
            await asyncio.sleep(0.1)
            rebuild = await services.call("readmodel", "GET", f"/v1/rebuilds/{id}")
    if rebuild["status"] != "done":
        raise Failure("A later rebuild took this one's place.")


async def republish(target: Target, say: Callable[[str], None]) -> None:
    async with calling(target) as services:
        await _replay(services, {"id": str(uuid4()), "topic": "events"}, say)


async def _replay(services: Services, body: dict[str, str], say: Callable[[str], None]) -> None:
    for owner in OWNERS:
        sent = await services.call(owner, "POST", f"/v1/{owner}/replays", json=body, timeout=None)
        say(f"{owner} published {sent['events']:,} events again")

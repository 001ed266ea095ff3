"""`counterfoil rebuild` and `republish`: derived state, made again from the record."""

import asyncio
from collections.abc import Callable
from typing import Literal, get_args

from counterfoil.cli.failure import Failure
from counterfoil.cli.target import Target
from counterfoil.client import AsyncClient, new_id
from counterfoil.client.routes.admin import Owner
from counterfoil.common.database import connected, open_pool
from counterfoil.common.messages.topics import OWNERS, of_region
from counterfoil.ledger.rebuilding import rebuild_positions, rebuild_snapshots


async def positions(target: Target) -> int:
    async with connected(target.dsn("ledger"), "ledger") as connection, connection.transaction():
        return await rebuild_positions(connection)


async def snapshots(target: Target) -> None:
    async with open_pool(target.dsn("ledger"), "ledger") as pool:
        await rebuild_snapshots(pool)


async def readmodel(target: Target, say: Callable[[str], None]) -> None:
    async with target.async_client("readmodel", *OWNERS) as client:
        rebuild = await client.admin.begin_rebuild()
        peers = {name.partition(".")[0] for name in rebuild.awaiting if "." in name}
        for region in sorted(peers):
            async with target.peer(region).async_client(*OWNERS) as theirs:
                await _replay(theirs, rebuild.id, "replay", say, region)
        await _replay(client, rebuild.id, "replay", say)
        while rebuild.status == "building":
            await asyncio.sleep(0.1)
            rebuild = await client.admin.rebuild(rebuild.id)
    if rebuild.status != "done":
        raise Failure("A later rebuild took this one's place.")


async def republish(target: Target, say: Callable[[str], None]) -> None:
    async with target.async_client(*OWNERS) as client:
        await _replay(client, new_id(), "events", say)


async def _replay(
    client: AsyncClient,
    id: str,
    topic: Literal["replay", "events"],
    say: Callable[[str], None],
    region: str = "",
) -> None:
    for owner in get_args(Owner):
        sent = await client.admin.replay_history(owner, topic=topic, id=id)
        say(f"{of_region(region, owner)} published {sent.events:,} events again")

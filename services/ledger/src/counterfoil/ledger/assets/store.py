"""Registers assets beyond ISO 4217. An asset's code is its identity."""

from collections.abc import AsyncIterator

from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, Pool
from counterfoil.common.errors import Problem
from counterfoil.common.messages import topics
from counterfoil.common.messages.commands import RegisterAsset
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.ledger import ASSET_REGISTERED, AssetRegistered
from counterfoil.ledger.books import read_books
from counterfoil.ledger.model import Origin


def envelope(asset: AssetRegistered, traceparent: str) -> Envelope:
    return ASSET_REGISTERED.wrap(asset, f"asset:{asset.code}", asset.region, traceparent)


async def register(
    tx: Connection, request: RegisterAsset, origin: Origin
) -> tuple[AssetRegistered, bool]:
    """The asset, and whether it is new."""
    fresh = await tx.fetchval(
        """
        INSERT INTO asset (code, decimals, actor) VALUES ($1, $2, $3)
        ON CONFLICT DO NOTHING RETURNING true
        """,
        request.code,
        request.decimals,
        origin.actor,
    )
    (row,) = await tx.fetch("SELECT code, decimals, actor FROM asset WHERE code = $1", request.code)
    books = await read_books(tx)
    asset = AssetRegistered(row["code"], row["decimals"], row["actor"], books.region, books.epoch)
    if asset.decimals != request.decimals:
        raise Problem("id_conflict", f"{asset.code} already exists, with {asset.decimals} decimals")
    if fresh:
        await outbox.write(tx, topics.events("ledger"), [envelope(asset, origin.traceparent)])
    return asset, bool(fresh)


async def page(pool: Pool, after: str, limit: int) -> list[AssetRegistered]:
    rows = await pool.fetch(
        """
        SELECT code, decimals, actor, region, epoch FROM asset, books
        WHERE code > $1 ORDER BY code LIMIT $2
        """,
        after,
        limit,
    )
    return [AssetRegistered(*row) for row in rows]


async def history(pool: Pool, traceparent: str) -> AsyncIterator[list[Envelope]]:
    after = ""
    while assets := await page(pool, after, 1000):
        yield [envelope(asset, traceparent) for asset in assets if asset.actor is not None]
        after = assets[-1].code

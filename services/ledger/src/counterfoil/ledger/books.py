"""Whose books this database holds."""

from dataclasses import dataclass

from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.errors import Problem
from counterfoil.common.settings import Settings
from counterfoil.ledger.days import store as calendar


@dataclass(frozen=True, slots=True)
class Books:
    region: str
    epoch: int


async def open_books(pool: Pool, settings: Settings) -> Books:
    region, today = settings.region, await calendar.today(pool, settings)
    async with transaction(pool) as tx:
        first = "INSERT INTO books (region, day) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 1"
        if await tx.fetch(first, region, today):
            await calendar.begin(tx, today, settings)
    books = await read_books(pool)
    if books.region != region:
        raise Problem(
            "misconfigured",
            f"This database holds the books of region {books.region}, not {region}. "
            "Set COUNTERFOIL_REGION or COUNTERFOIL_DATABASE_URL.",
        )
    return books


async def read_books(database: Connection | Pool) -> Books:
    (row,) = await database.fetch("SELECT region, epoch FROM books")
    return Books(*row)

"""Whose books this database holds."""

from dataclasses import dataclass

from counterfoil.common.database import Connection, Pool
from counterfoil.common.errors import Problem


@dataclass(frozen=True, slots=True)
class Books:
    region: str
    epoch: int


async def open_books(pool: Pool, region: str) -> Books:
    await pool.execute("INSERT INTO books (region) VALUES ($1) ON CONFLICT DO NOTHING", region)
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

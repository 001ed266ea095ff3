"""Each region's rows are a part of a generation. This region's part has the generation's own id.

Within the read model, this region is called by the empty string.
"""

from collections.abc import Collection

from counterfoil.common.database import Connection, Pool

_LIVE_ID = "(SELECT id FROM generation WHERE state = 'live')"

# Conditions on a projected table: this region's live rows, and the whole bank's.
LIVE = f"generation = {_LIVE_ID}"
WHOLE_BANK = f"generation = ANY(array(SELECT id FROM part WHERE {LIVE}) || {_LIVE_ID})"


async def add(tx: Connection, peers: Collection[str]) -> None:
    """Give each generation that is in use a part for each of these regions."""
    await tx.execute(
        """
        INSERT INTO part (generation, region)
        SELECT id, region FROM generation, unnest($1::text[]) AS region
        WHERE state IN ('building', 'live') ON CONFLICT DO NOTHING
        """,
        list(peers),
    )


async def of(database: Connection | Pool, generation: int) -> dict[str, int]:
    """Ids by region."""
    rows = await database.fetch("SELECT region, id FROM part WHERE generation = $1", generation)
    return {"": generation} | {row["region"]: row["id"] for row in rows}


async def live(database: Connection | Pool) -> dict[str, int]:
    return await of(database, await database.fetchval(f"SELECT {_LIVE_ID}"))

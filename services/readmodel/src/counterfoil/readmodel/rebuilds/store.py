"""A rebuild fills a new generation from the replay topics and from live events, while the old one
goes on being served. When every owner's replay has ended, the new one takes its place."""

from collections.abc import Sequence

from counterfoil.common import restores
from counterfoil.common.audit import store as audit
from counterfoil.common.database import Connection, Pool
from counterfoil.common.messages import topics
from counterfoil.common.telemetry.statuses import Rebuild
from counterfoil.readmodel import parts

_PROJECTED = (
    "balance",
    "deferral",
    "payment",
    "customer",
    "total",
    "tally",
    "trend",
    "suspense_entry",
    "partial_case",
)
_ROWS_A_DELETE = 10_000


async def lock_generations(tx: Connection) -> dict[str, int]:
    """Ids by state. Folds all change the same totals, so they may as well take turns here."""
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('readmodel generations'))")
    rows = await tx.fetch("SELECT state, id FROM generation WHERE state IN ('building', 'live')")
    return {row["state"]: row["id"] for row in rows}


async def follow(tx: Connection, peers: Sequence[str]) -> None:
    await lock_generations(tx)
    await parts.add(tx, peers)


async def begin(tx: Connection, id: str, actor: str, peers: Sequence[str]) -> bool:
    """Abandons any rebuild under way. False if this one was begun already."""
    await lock_generations(tx)
    if await find(tx, id):
        return False
    await tx.execute("UPDATE generation SET state = 'retired' WHERE state = 'building'")
    await tx.execute(
        "INSERT INTO generation (state, rebuild, awaiting, actor) VALUES ('building', $1, $2, $3)",
        id,
        [topics.of_region(region, owner) for region in ("", *peers) for owner in topics.OWNERS],
        actor,
    )
    await parts.add(tx, peers)
    await audit.record(tx, "repairs", actor, "rebuild_begun", id)
    return True


async def note_restore(tx: Connection, id: str) -> None:
    """What has been folded may never have happened. It is unsettled until a later rebuild ends."""
    await lock_generations(tx)
    if await restores.begin(tx, id, "epoch"):
        await tx.execute("UPDATE generation SET state = 'retired' WHERE state = 'building'")


async def end_replay(tx: Connection, id: str, owner: str) -> None:
    awaiting = await tx.fetchval(
        """
        UPDATE generation SET awaiting = array_remove(awaiting, $2)
        WHERE rebuild = $1 AND state = 'building' RETURNING awaiting
        """,
        id,
        owner,
    )
    if awaiting == []:
        await tx.execute("UPDATE generation SET state = 'retired' WHERE state = 'live'")
        await tx.execute("UPDATE generation SET state = 'live' WHERE rebuild = $1", id)
        await restores.end(tx)


async def find(database: Connection | Pool, id: str) -> Rebuild | None:
    row = await database.fetchrow("SELECT state, awaiting FROM generation WHERE rebuild = $1", id)
    if row is None:
        return None
    if row["state"] == "building":
        return Rebuild(id, "building", row["awaiting"])
    return Rebuild(id, "abandoned" if row["awaiting"] else "done", row["awaiting"])


async def under_way(pool: Pool) -> Rebuild | None:
    row = await pool.fetchrow(
        "SELECT rebuild::text, awaiting FROM generation WHERE state = 'building'"
    )
    return Rebuild(row["rebuild"], "building", row["awaiting"]) if row else None


async def remove_retired(pool: Pool) -> None:
    """A few rows at a time, so that no statement runs long."""
    for (generation,) in await pool.fetch("SELECT id FROM generation WHERE state = 'retired'"):
        ids = list((await parts.of(pool, generation)).values())
        for table in _PROJECTED:
            some = f"SELECT ctid FROM {table} WHERE generation = ANY($1) LIMIT {_ROWS_A_DELETE}"
            delete = f"DELETE FROM {table} WHERE ctid = ANY(array({some}))"
            while await pool.execute(delete, ids) != "DELETE 0":
                pass
        await pool.execute("UPDATE generation SET state = 'removed' WHERE id = $1", generation)

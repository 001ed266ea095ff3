"""What the transactions that work on many items at once have in common."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from counterfoil.common.database import Connection
from counterfoil.common.postgres.abandoned import COPY_SECONDS

# The deadline of one statement over a whole file, or over all that is open.
PATIENCE = COPY_SECONDS


async def by_sets(tx: Connection) -> None:
    """The pool's sessions are tuned for a row at a time. Past `work_mem`, the server uses disk.

    The planner cannot know the size of what has just been loaded or grouped. If it guesses one row
    and loops, the time is squared, so it may loop only within `by_index`.
    """
    await tx.execute(
        """
        SET LOCAL enable_seqscan = on; SET LOCAL plan_cache_mode = force_custom_plan;
        SET LOCAL enable_nestloop = off; SET LOCAL work_mem = '32MB'
        """
    )


@asynccontextmanager
async def by_index(tx: Connection) -> AsyncIterator[None]:
    """For joins of an analysed table to `item`, which must not read all of history."""
    await tx.execute("SET LOCAL enable_nestloop = on")
    yield
    await tx.execute("SET LOCAL enable_nestloop = off")


async def lock_matches(tx: Connection) -> None:
    """Whoever matches items or changes breaks holds this."""
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('match items'))", timeout=PATIENCE)

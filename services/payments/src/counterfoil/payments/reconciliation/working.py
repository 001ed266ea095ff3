"""What the transactions that work on many items at once have in common."""

from counterfoil.common.database import Connection

# The deadline of one statement over a whole file, or over all that is open.
PATIENCE = 600


async def by_sets(tx: Connection) -> None:
    """The pool's sessions are tuned for a row at a time. Past `work_mem`, the server uses disk."""
    await tx.execute(
        """
        SET LOCAL enable_seqscan = on; SET LOCAL plan_cache_mode = force_custom_plan;
        SET LOCAL work_mem = '32MB'
        """
    )


async def lock_matches(tx: Connection) -> None:
    """Whoever matches items or changes breaks holds this."""
    await tx.execute("SELECT pg_advisory_xact_lock(hashtext('match items'))", timeout=PATIENCE)

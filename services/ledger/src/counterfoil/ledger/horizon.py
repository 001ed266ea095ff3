"""The record number below which the books can no longer change.

Numbers do not commit in order, so a cursor or a seal that went by the highest one in sight would
skip a record that commits late. But a transaction that has taken a number holds a lock on the
sequence until it ends. Once those that hold it now have ended, no lower number can appear.
"""

import asyncio
import time

from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem

NUMBERED_TABLES = ("account", "journal", "account_change", "atomic_batch", "refusal")
HIGHEST = (
    f"SELECT greatest(0, {', '.join(f'(SELECT max(number) FROM {t})' for t in NUMBERED_TABLES)})"
)

_PATIENCE = 20
_WRITERS = """
    SELECT virtualtransaction FROM pg_locks
    WHERE relation = 'record_number'::regclass AND mode = 'RowExclusiveLock'
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""


async def settled(pool: Pool) -> int:
    """At least as high as every write that was acknowledged before this call."""
    highest: int = await pool.fetchval(HIGHEST)
    began = time.monotonic()
    writers = {row[0] for row in await pool.fetch(_WRITERS)}
    while writers:
        waited = time.monotonic() - began
        if waited > _PATIENCE:
            raise Problem("unavailable", "a transaction that writes the books has been left open")
        await asyncio.sleep(0.002 + waited / 4)
        writers &= {row[0] for row in await pool.fetch(_WRITERS)}
    return highest

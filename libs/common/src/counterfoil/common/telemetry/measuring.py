"""Measures backlogs, by queries whose cost does not grow with them."""

from counterfoil.common.database import Pool
from counterfoil.common.telemetry.status import MOST_COUNTED, Outbox


def counting(rows: str) -> str:
    """An SQL expression for how many rows a `FROM` clause gives, up to `MOST_COUNTED`."""
    return f"(SELECT count(*) FROM (SELECT FROM {rows} LIMIT {MOST_COUNTED}) counted)"


async def count_dead_letters(pool: Pool) -> int:
    parked = counting("dead_letter WHERE status = 'parked'")
    count: int = await pool.fetchval(f"SELECT {parked}")
    return count


async def measure_outbox(pool: Pool) -> Outbox:
    """Its owner does this, and not the relay, so that it is seen when the relay is dead."""
    ((counted, span, age),) = await pool.fetch(
        f"""
        SELECT {counting("outbox ORDER BY id")},
               (SELECT max(id) - min(id) + 1 FROM outbox),
               (SELECT extract(epoch FROM clock_timestamp() - created_at)::float8
                FROM outbox ORDER BY id LIMIT 1)
        """
    )
    return Outbox(counted if counted < MOST_COUNTED else span, round(max(age or 0.0, 0.0), 3))

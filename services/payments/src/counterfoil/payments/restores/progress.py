"""Whether the payments in a restored database may still be behind their events.

While they may be, no saga goes on by itself: a stale row could take a step that its payment never
took, or begin at a price that has since changed. They go on before the restore ends, so that the
audit sees their unfinished steps end.
"""

from counterfoil.common.database import Connection, Pool

BEHIND = """EXISTS (
    SELECT FROM restore WHERE ended_at IS NULL AND cause <> 'epoch'
      AND id NOT IN (SELECT restore FROM restore_caught_up)
)"""


async def is_behind(db: Connection | Pool) -> bool:
    return bool(await db.fetchval(f"SELECT {BEHIND}"))


async def mark_caught_up(db: Connection | Pool) -> None:
    await db.execute(
        """
        INSERT INTO restore_caught_up SELECT id FROM restore WHERE ended_at IS NULL
        ON CONFLICT DO NOTHING
        """
    )

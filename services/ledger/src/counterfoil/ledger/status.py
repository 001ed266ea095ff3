"""How the ledger is doing, for its status route and its gauges."""

from counterfoil.common.database import Connection, Pool
from counterfoil.common.settings import Settings
from counterfoil.common.telemetry.status import Queues
from counterfoil.common.telemetry.statuses import DayRun, LedgerStatus, Verification
from counterfoil.ledger.days import store as days
from counterfoil.ledger.proof import store as seals


async def read(pool: Pool, settings: Settings, queues: Queues) -> LedgerStatus:
    ((today, ended, finished_at),) = await pool.fetch(
        """
        SELECT books.day, finished_through, finished_at
        FROM books LEFT JOIN business_day ON business_day.day = finished_through
        """
    )
    audit = await pool.fetchrow(
        """
        SELECT began_at, ended_at, accounts, journals, faults
        FROM verification ORDER BY began_at DESC LIMIT 1
        """
    )
    return LedgerStatus(
        queues,
        today,
        await days.days_behind(pool, settings),
        DayRun(ended, finished_at) if finished_at else None,
        Verification(*audit) if audit else None,
        await seals.head(pool),
    )


async def record_audit(
    connection: Connection, seconds: float, accounts: int, journals: int, faults: int
) -> None:
    """Of one that has just ended, after running for `seconds`."""
    await connection.execute(
        """
        INSERT INTO verification (began_at, accounts, journals, faults)
        VALUES (clock_timestamp() - make_interval(secs => $1), $2, $3, $4) ON CONFLICT DO NOTHING
        """,
        *(seconds, accounts, journals, faults),
    )

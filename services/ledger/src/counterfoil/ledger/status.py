"""How the ledger is doing, for its status route and its gauges."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from counterfoil.common.database import Connection, Pool
from counterfoil.common.fields import Day
from counterfoil.common.settings import Settings
from counterfoil.common.telemetry.status import Queues, Reading
from counterfoil.ledger.days import store as days
from counterfoil.ledger.proof import store as seals
from counterfoil.ledger.proof.model import Head


@dataclass
class DayRun:
    day: Day
    finished_at: datetime


@dataclass
class Verification:
    """How a `counterfoil verify` ended."""

    began_at: datetime
    ended_at: datetime
    accounts: int
    journals: int
    faults: int


@dataclass
class LedgerStatus:
    """`days_behind` counts the business days that have ended and are not finished."""

    queues: Queues
    business_day: Day
    days_behind: int
    last_day_run: DayRun | None
    last_audit: Verification | None
    seal: Head

    def readings(self) -> Iterator[Reading]:
        yield from self.queues.readings()
        yield Reading("days_behind", "Business days that ended unfinished.", self.days_behind)
        ran = self.last_day_run.finished_at.timestamp() if self.last_day_run else 0
        yield Reading("day_run_timestamp_seconds", "When a day's run last finished, or 0.", ran)
        audited = self.last_audit.ended_at.timestamp() if self.last_audit else 0
        yield Reading("audit_timestamp_seconds", "When the last audit ended, or 0.", audited)
        if self.last_audit:
            yield Reading("audit_faults", "What the last audit found.", self.last_audit.faults)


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

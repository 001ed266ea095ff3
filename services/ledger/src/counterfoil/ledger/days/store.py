"""The business day is read from here, never from a clock.

Whoever dates something by it holds a shared lock until it commits, and the day turns, or a period
closes, under the exclusive one. So once that has committed, nothing more arrives for the old day.
"""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

from counterfoil.common.database import Connection, Pool
from counterfoil.common.fields import Day
from counterfoil.common.settings import Settings

ONE_DAY = timedelta(days=1)
MILLION = 10**6

# It must be taken by a statement before the one that reads the day.
SHARE_THE_DAY = "pg_advisory_xact_lock_shared(hashtext('business day'))"


@dataclass(slots=True)
class Calendar:
    date: Day
    # The last day whose run is complete, and the last that refuses new journals.
    finished_through: Day | None
    closed_through: Day | None


async def read(db: Pool | Connection) -> Calendar:
    (row,) = await db.fetch("SELECT day, finished_through, closed_through FROM books")
    return Calendar(*row)


async def hold(tx: Connection) -> Calendar:
    """It stays the day until this transaction ends."""
    await tx.execute(f"SELECT {SHARE_THE_DAY}")
    return await read(tx)


async def hold_alone(tx: Connection) -> Calendar:
    """Writers queue behind this, so it gives up, as a passing fault, if one of them is stuck."""
    await tx.execute(
        "SET LOCAL lock_timeout = '2s'; SELECT pg_advisory_xact_lock(hashtext('business day'))"
    )
    return await read(tx)


def today(settings: Settings) -> date:
    return datetime.now(ZoneInfo(settings.time_zone)).date()


async def wanted(pool: Pool, settings: Settings) -> date:
    """The day that it should be."""
    ahead: int = await pool.fetchval("SELECT coalesce(max(ahead), 0) FROM clock_move")
    return today(settings) + ahead * ONE_DAY


async def begin(db: Pool | Connection, day: date, settings: Settings) -> datetime | None:
    """When it began, unless it had already."""
    started: datetime | None = await db.fetchval(
        """
        INSERT INTO business_day (day, reserve_ratio) VALUES ($1, $2)
        ON CONFLICT DO NOTHING RETURNING started_at
        """,
        day,
        int(Fraction(settings.reserve_ratio) * MILLION),
    )
    return started


async def turn(tx: Connection, day: date) -> None:
    await tx.execute("UPDATE books SET day = $1", day)


async def unfinished(db: Pool | Connection) -> date | None:
    """The day that has ended and whose run is not complete. There is never more than one."""
    day: date | None = await db.fetchval(
        """
        SELECT day FROM business_day
        WHERE day = (SELECT day - 1 FROM books) AND finished_at IS NULL
        """
    )
    return day


async def finish(tx: Connection, day: date) -> None:
    await tx.execute("UPDATE business_day SET finished_at = clock_timestamp() WHERE day = $1", day)
    await tx.execute("UPDATE books SET finished_through = $1", day)


async def reserve_ratios(db: Connection, since: date) -> dict[date, Fraction]:
    rows = await db.fetch("SELECT day, reserve_ratio FROM business_day WHERE day >= $1", since)
    return {row[0]: Fraction(row[1], MILLION) for row in rows}


async def earlier_move(pool: Pool, id: str) -> date | None:
    day: date | None = await pool.fetchval("SELECT day FROM clock_move WHERE id = $1", id)
    return day


async def move_clock(pool: Pool, id: str, to: date, ahead: int, actor: str) -> None:
    await pool.execute("INSERT INTO clock_move VALUES ($1, $2, $3, $4)", id, to, ahead, actor)

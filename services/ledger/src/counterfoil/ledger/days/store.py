"""The business day is read from here, never from a clock.

Whoever dates something by it holds a shared lock until it commits, and the day turns, or a period
closes, under the exclusive one. So once that has committed, nothing more arrives for the old day.
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from fractions import Fraction
from zoneinfo import ZoneInfo

from counterfoil.common.database import Connection, Pool
from counterfoil.common.fields import Day
from counterfoil.common.settings import Settings

ONE_DAY = timedelta(days=1)
MILLION = 10**6

# It must be taken by a statement before the one that reads the day.
SHARE_THE_DAY = "pg_advisory_xact_lock_shared(hashtext('business day'))"
_UNFINISHED = """
    SELECT day FROM business_day WHERE day = (SELECT day - 1 FROM books) AND finished_at IS NULL
"""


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


def day_at(moment: datetime, settings: Settings) -> date:
    return moment.astimezone(ZoneInfo(settings.time_zone)).date()


async def today(db: Pool | Connection, settings: Settings) -> date:
    """By the database's clock, so that one replica with a wrong clock cannot turn the day."""
    return day_at(await db.fetchval("SELECT clock_timestamp()"), settings)


async def until_midnight(pool: Pool, settings: Settings) -> float:
    now: datetime = await pool.fetchval("SELECT clock_timestamp()")
    tomorrow = day_at(now, settings) + ONE_DAY
    midnight = datetime.combine(tomorrow, time.min, ZoneInfo(settings.time_zone))
    return (midnight - now).total_seconds()


async def days_behind(db: Pool | Connection, settings: Settings) -> int:
    """The days that have ended, or should have, and are not finished. It is one reading."""
    ((now, ahead, day, ended),) = await db.fetch(
        f"""
        SELECT clock_timestamp(), (SELECT greatest(max(ahead), 0) FROM clock_move), day,
               EXISTS ({_UNFINISHED})
        FROM books
        """
    )
    to_turn: int = (day_at(now, settings) - day).days + ahead
    return max(to_turn, 0) + int(ended)


async def end_of(db: Connection, day: date, zone: ZoneInfo) -> datetime:
    """When it ended, or the end of time. A day from before the books ended at midnight."""
    ((today, turned),) = await db.fetch(
        """
        SELECT day, (SELECT max(started_at) FROM business_day WHERE day IN ($1, $1::date + 1)
                     HAVING count(*) = 2)
        FROM books
        """,
        day,
    )
    if day >= today:
        return datetime.max.replace(tzinfo=UTC)
    return turned or datetime.combine(day, time.max, zone)


async def begin(tx: Connection, day: date, settings: Settings) -> datetime:
    started: datetime = await tx.fetchval(
        "INSERT INTO business_day (day, reserve_ratio) VALUES ($1, $2) RETURNING started_at",
        day,
        int(Fraction(settings.reserve_ratio) * MILLION),
    )
    return started


async def turn(tx: Connection, day: date) -> None:
    await tx.execute("UPDATE books SET day = $1", day)


async def unfinished(db: Pool | Connection) -> date | None:
    """The day that has ended and whose run is not complete. There is never more than one."""
    day: date | None = await db.fetchval(_UNFINISHED)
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
    insert = "INSERT INTO clock_move VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING"
    await pool.execute(insert, id, to, ahead, actor)

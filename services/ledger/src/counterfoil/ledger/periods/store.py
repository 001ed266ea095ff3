from datetime import date, datetime

from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, Pool
from counterfoil.common.ids import id_conflict
from counterfoil.common.messages import topics
from counterfoil.common.messages.ledger import PERIOD_CHANGED, PeriodChanged
from counterfoil.common.telemetry.tracing import new_traceparent
from counterfoil.ledger.books import read_books
from counterfoil.ledger.periods.model import Action, PeriodChange

_COLUMNS = "id::text, action, closed_through, was, actor, reason, recorded_at"


async def earlier(db: Pool | Connection, id: str, meaning: bytes) -> PeriodChange | None:
    row = await db.fetchrow(f"SELECT fingerprint, {_COLUMNS} FROM period_change WHERE id = $1", id)
    if row and row[0] != meaning:
        raise id_conflict(id)
    return PeriodChange(*row[1:]) if row else None


async def insert(
    tx: Connection,
    id: str,
    meaning: bytes,
    action: Action,
    days: tuple[date | None, date | None],
    actor: str,
    reason: str | None,
    recorded_at: datetime | None = None,
) -> PeriodChange:
    """`days` is the last closed day before and after. The row's trigger moves the books."""
    (row,) = await tx.fetch(
        f"""
        INSERT INTO period_change (
            id, fingerprint, action, was, closed_through, actor, reason, recorded_at
        )
        VALUES ($1, $2, $3, $4, $5, $6, $7, coalesce($8, clock_timestamp())) RETURNING {_COLUMNS}
        """,
        *(id, meaning, action, *days, actor, reason, recorded_at),
    )
    books, (was, through) = await read_books(tx), days
    changed = PeriodChanged(
        *(id, action, through, was, actor, reason, row["recorded_at"]),
        *(meaning.hex(), books.region, books.epoch),
    )
    event = PERIOD_CHANGED.wrap(changed, id, books.region, new_traceparent())
    await outbox.write(tx, topics.events("ledger"), [event])
    return PeriodChange(*row)


async def newest(pool: Pool, before: int | None, limit: int) -> list[tuple[int, PeriodChange]]:
    rows = await pool.fetch(
        f"""
        SELECT number, {_COLUMNS} FROM period_change
        WHERE $1::bigint IS NULL OR number < $1 ORDER BY number DESC LIMIT $2
        """,
        before,
        limit,
    )
    return [(row[0], PeriodChange(*row[1:])) for row in rows]

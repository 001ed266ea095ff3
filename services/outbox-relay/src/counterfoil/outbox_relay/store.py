"""The relay's SQL. Its role reaches the outbox tables and nothing else."""

from dataclasses import dataclass
from datetime import datetime

from counterfoil.common.bus.outbox import unpack
from counterfoil.common.database import Connection
from counterfoil.common.messages.envelope import Envelope

_ROWS_A_ROUND = 500
_BYTES_A_ROUND = 4 * 1024 * 1024


@dataclass(slots=True)
class OutboxRow:
    id: int
    topic: str
    created_at: datetime
    envelopes: list[Envelope]


async def try_to_lead(connection: Connection) -> bool:
    """Leadership lasts as long as this connection."""
    won: bool = await connection.fetchval(
        "SELECT pg_try_advisory_lock(hashtext('relay ' || current_schema()))"
    )
    return won


async def clock(connection: Connection) -> datetime:
    now: datetime = await connection.fetchval("SELECT clock_timestamp()")
    return now


async def pending(connection: Connection) -> tuple[list[OutboxRow], bool]:
    """The oldest rows, and whether they are all that there is.

    There is no cursor. Ids do not commit in order, so one would skip a row that commits late.
    """
    rows = await connection.fetch(
        """
        SELECT id, topic, created_at, messages, waiting
        FROM (
            SELECT *, count(*) OVER () AS waiting,
                   sum(length(messages)) OVER (ORDER BY id) - length(messages) AS before
            FROM (SELECT * FROM outbox ORDER BY id LIMIT $1) oldest
        ) sized
        WHERE before < $2 ORDER BY id
        """,
        _ROWS_A_ROUND,
        _BYTES_A_ROUND,
    )
    taken = [OutboxRow(id, topic, at, unpack(messages)) for id, topic, at, messages, _ in rows]
    return taken, not rows or len(rows) == rows[0]["waiting"] < _ROWS_A_ROUND


async def delete(connection: Connection, rows: list[OutboxRow]) -> None:
    await connection.execute("DELETE FROM outbox WHERE id = ANY($1)", [row.id for row in rows])

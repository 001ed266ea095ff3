"""The relay's SQL. Its role reaches the outbox tables and nothing else."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from counterfoil.common.bus.outbox import unpack
from counterfoil.common.database import Connection
from counterfoil.common.messages.envelope import Envelope

_ROWS_A_ROUND = 500
_BYTES_A_ROUND = 4 * 1024 * 1024
# The lock that the outbox's trigger tries.
_LISTENING = "'outbox'::regclass::integer, 0"


@dataclass(slots=True)
class OutboxRow:
    id: int
    topic: str
    created_at: datetime
    awaited: bool
    envelopes: list[Envelope]


@dataclass(slots=True)
class Round:
    """The oldest rows."""

    rows: list[OutboxRow]
    all_there_is: bool
    began: datetime

    @property
    def as_of(self) -> datetime:
        """With these rows, all that was committed before this time has been taken."""
        return self.began if self.all_there_is else min(self.began, self.rows[-1].created_at)


async def try_to_lead(connection: Connection) -> bool:
    """Leadership lasts as long as this connection."""
    won: bool = await connection.fetchval(
        "SELECT pg_try_advisory_lock(hashtext('relay ' || current_schema()))"
    )
    return won


async def on_notice(connection: Connection, owner: str, wake: Callable[[], None]) -> None:
    await connection.add_listener(owner, lambda *_: wake())


async def listen(connection: Connection) -> bool:
    """Ask writers to give notice. It fails while one that has not is still to commit."""
    asked: bool = await connection.fetchval(f"SELECT pg_try_advisory_lock({_LISTENING})")
    return asked


async def stop_listening(connection: Connection) -> None:
    await connection.execute(f"SELECT pg_advisory_unlock({_LISTENING})")


async def pending(connection: Connection) -> Round:
    """There is no cursor. Ids do not commit in order, so one would skip a row that commits late."""
    # A statement of its own begins its transaction, so now() is from before its snapshot.
    found = await connection.fetch(
        """
        SELECT now() AS began, waiting, id, topic, created_at, awaited, messages
        FROM (SELECT) even_if_empty LEFT JOIN (
            SELECT *, count(*) OVER () AS waiting,
                   sum(length(messages)) OVER (ORDER BY id) - length(messages) AS before
            FROM (SELECT * FROM outbox ORDER BY id LIMIT $1) oldest
        ) sized ON before < $2
        ORDER BY id
        """,
        _ROWS_A_ROUND,
        _BYTES_A_ROUND,
    )
    began, waiting = found[0]["began"], found[0]["waiting"] or 0
    rows = [
        OutboxRow(id, topic, created_at, awaited, unpack(messages))
        for _, _, id, topic, created_at, awaited, messages in found
        if waiting
    ]
    return Round(rows, len(rows) == waiting < _ROWS_A_ROUND, began)


async def delete(connection: Connection, rows: list[OutboxRow]) -> None:
    await connection.execute("DELETE FROM outbox WHERE id = ANY($1)", [row.id for row in rows])

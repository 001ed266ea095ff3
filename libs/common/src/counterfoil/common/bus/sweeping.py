"""Kafka may lose a command or its answer. The sender keeps a due time, and asks again."""

import logging
from collections.abc import Awaitable, Callable, Sequence

from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection, Pool, Row, surviving, transaction
from counterfoil.common.messages.envelope import Envelope

log = logging.getLogger(__name__)

# Takes up to so many overdue rows, postpones them, and returns their commands.
Overdue = Callable[[Connection, int], Awaitable[Sequence[Envelope]]]

_RELAY_PATIENCE = 1.0
_LIMIT = 1000


async def postpone(tx: Connection, table: str, returning: str, limit: int) -> list[Row]:
    """Take the pending rows that are due. Each is next due at twice its age, or in a minute."""
    return await tx.fetch(
        f"""
        UPDATE {table} SET resend_at = now() + least(now() - created_at, '60 seconds')
        WHERE id = ANY(array(
            SELECT id FROM {table} WHERE status = 'pending' AND resend_at <= now()
            ORDER BY resend_at LIMIT $1 FOR UPDATE SKIP LOCKED
        ))
        RETURNING {returning}
        """,
        limit,
    )


async def ask_again(
    any_due: Callable[[Pool], Awaitable[bool]],
    sweeps: Sequence[Callable[[Pool], Awaitable[None]]],
    pool: Pool,
) -> None:
    """An idle service pays for one statement, and a fault in one sweep does not stop the next."""
    for each in sweeps if await any_due(pool) else ():
        with surviving("asking again"):
            await each(pool)


async def sweep(topic: str, overdue: Overdue, pool: Pool) -> None:
    async with transaction(pool) as tx:
        # While the relay is behind, the first copies have not even left.
        if await outbox.is_behind(tx, _RELAY_PATIENCE):
            return
        commands = await overdue(tx, _LIMIT)
        await outbox.write(tx, topic, commands)
    if commands:
        log.warning("sent unanswered commands again", extra={"count": len(commands)})

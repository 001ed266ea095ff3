"""A service never publishes. It writes messages beside its rows, and the relay takes them on."""

from collections.abc import Sequence

from counterfoil.common.database import Connection, columns
from counterfoil.common.messages.envelope import Envelope

# Under Kafka's default limit of 1 MiB, with room for the headers. A record past that limit could
# never be published, and would block all behind it.
MAX_MESSAGE_BYTES = 900_000
_MESSAGES_A_ROW = 1000


async def write(tx: Connection, topic: str, envelopes: Sequence[Envelope]) -> None:
    """Call this while holding the locks on what changed, so that row order is change order."""
    for start in range(0, len(envelopes), _MESSAGES_A_ROW):
        *labels, bodies = columns(envelopes[start : start + _MESSAGES_A_ROW])
        sizes = list(map(len, bodies))
        if max(sizes) > MAX_MESSAGE_BYTES:
            raise ValueError(f"a message of {max(sizes)} bytes is too large for {topic}")
        await tx.execute(
            """
            INSERT INTO outbox (topic, bytes, message_ids, types, keys, traceparents, bodies)
            VALUES ($1, $2, $3, $4, $5, $6, $7)
            """,
            topic,
            sum(sizes),
            *labels,
            bodies,
        )


async def is_behind(connection: Connection, seconds: float) -> bool:
    """Whether some message has waited this long for the relay."""
    waiting: bool | None = await connection.fetchval(
        """
        SELECT created_at < clock_timestamp() - make_interval(secs => $1)
        FROM outbox ORDER BY id LIMIT 1
        """,
        seconds,
    )
    return bool(waiting)

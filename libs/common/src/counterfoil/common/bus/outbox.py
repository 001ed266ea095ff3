"""A service never publishes. It writes messages beside its rows, and the relay takes them on."""

from collections.abc import Sequence

from msgspec.json import decode, encode

from counterfoil.common.database import Connection
from counterfoil.common.messages.envelope import Envelope

# Under Kafka's default limit of 1 MiB, with room for the headers. A record past that limit could
# never be published, and would block all behind it.
MAX_MESSAGE_BYTES = 900_000
_MESSAGES_A_ROW = 1000


async def write(tx: Connection, topic: str, envelopes: Sequence[Envelope]) -> None:
    """Call this while holding the locks on what changed, so that row order is change order."""
    for start in range(0, len(envelopes), _MESSAGES_A_ROW):
        messages = _pack(envelopes[start : start + _MESSAGES_A_ROW])
        await tx.execute("INSERT INTO outbox (topic, messages) VALUES ($1, $2)", topic, messages)


def _pack(envelopes: Sequence[Envelope]) -> bytes:
    bodies = [envelope[-1] for envelope in envelopes]
    if (largest := max(map(len, bodies))) > MAX_MESSAGE_BYTES:
        raise ValueError(f"a message of {largest} bytes is too large for Kafka")
    return b"\n".join([encode([envelope[:-1] for envelope in envelopes]), *bodies])


def unpack(messages: bytes) -> list[Envelope]:
    labels, *bodies = messages.split(b"\n")
    pairs = zip(decode(labels), bodies, strict=True)
    return [(id, type, key, trace, body) for (id, type, key, trace), body in pairs]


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

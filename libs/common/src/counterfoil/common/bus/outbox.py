"""A service never publishes. It writes messages beside its rows, and the relay takes them on."""

from collections.abc import Sequence
from functools import cache

from msgspec.json import decode, encode

from counterfoil.common.database import Connection, Statement
from counterfoil.common.messages.envelope import Envelope

# Under Kafka's default limit of 1 MiB, with room for the headers. A record past that limit could
# never be published, and would block all behind it.
MAX_MESSAGE_BYTES = 900_000
_MESSAGES_A_ROW = 1000

_INSERT = "INSERT INTO outbox (topic, awaited, messages) SELECT ${}, ${}, unnest(${}::bytea[])"


async def write(tx: Connection, topic: str, envelopes: Sequence[Envelope]) -> None:
    """Call this while holding the locks on what changed, so that row order is change order."""
    if envelopes:
        await tx.execute(_INSERT.format(1, 2, 3), topic, True, _rows(envelopes))


def beside(
    statement: Statement, topic: str, envelopes: Sequence[Envelope], awaited: bool
) -> Statement:
    """The statement, made to write these messages too, which saves a round trip.

    Messages that no service's work waits for may be held back a moment, to travel with others.
    """
    sql, *arguments = statement
    return _with_insert(sql, len(arguments)), *arguments, topic, awaited, _rows(envelopes)


@cache
def _with_insert(sql: str, taken: int) -> str:
    rest = sql.strip()
    rest = "," + rest.removeprefix("WITH") if rest.startswith("WITH") else rest
    return f"WITH messages AS ({_INSERT.format(taken + 1, taken + 2, taken + 3)}) {rest}"


def _rows(envelopes: Sequence[Envelope]) -> list[bytes]:
    starts = range(0, len(envelopes), _MESSAGES_A_ROW)
    return [_pack(envelopes[start : start + _MESSAGES_A_ROW]) for start in starts]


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

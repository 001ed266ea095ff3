"""Publishes corridors and exchange rates, and stores them again after a restore."""

from msgspec import json

from counterfoil.common.bus import outbox
from counterfoil.common.database import Connection
from counterfoil.common.messages import topics
from counterfoil.common.messages.recovery import CORRIDOR_SET, RATE_SET, TermSet
from counterfoil.common.telemetry.tracing import new_traceparent


async def publish(tx: Connection, id: str) -> None:
    """Call this in the transaction that inserted the term."""
    ((name, fingerprint, body, at),) = await tx.fetch(
        "SELECT name, fingerprint, body, created_at FROM term WHERE id = $1", id
    )
    type = RATE_SET if name.startswith("rate ") else CORRIDOR_SET
    event = TermSet(id, name, json.decode(body), fingerprint.hex(), at)
    envelope = id, type.name, name, new_traceparent(), json.encode(event)
    await outbox.write(tx, topics.PAYMENTS_RECOVERY, [envelope])


async def is_stored(db: Connection, event: TermSet) -> bool:
    return bool(await db.fetch("SELECT FROM term WHERE id = $1", event.id))


async def store(tx: Connection, event: TermSet) -> None:
    await tx.execute(
        "INSERT INTO term (id, created_at, name, fingerprint, body) VALUES ($1, $2, $3, $4, $5)",
        *(event.id, event.recorded_at, event.name),
        *(bytes.fromhex(event.fingerprint), json.encode(event.term)),
    )
    # The highest number is in force, and a term that was set since the restore must stay so.
    await tx.execute(
        """
        UPDATE term SET number = DEFAULT WHERE id = (
            SELECT id FROM term WHERE name = $1 AND created_at > $2
            ORDER BY created_at DESC LIMIT 1
        )
        """,
        *(event.name, event.recorded_at),
    )

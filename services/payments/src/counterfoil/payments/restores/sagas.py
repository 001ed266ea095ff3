"""Gives recovered payments their sagas' flags, their rails' outcomes and their resolutions."""

from datetime import UTC, datetime

from msgspec import convert
from msgspec.json import encode

from counterfoil.common.database import Connection
from counterfoil.common.messages.recovery import SagaSaved
from counterfoil.payments.payments import store as payments
from counterfoil.payments.payments.model import Marks
from counterfoil.payments.payments.trail import RECOVERED_RESOLUTION
from counterfoil.payments.restores import dispatches, rules


async def is_stored(db: Connection, event: SagaSaved) -> bool:
    query = "SELECT FROM payment WHERE id = $1 AND revision >= $2"
    return bool(await db.fetch(query, event.payment.id, event.revision))


async def store(tx: Connection, event: SagaSaved) -> None:
    """The payment itself has been reinstated already, at this version or a later one."""
    id, now = event.payment.id, datetime.now(UTC)
    state = (await payments.lock(tx, [id]))[id]
    doubted, state.marks = state.mark().doubted, convert(event.flags, Marks)
    state.marks.doubted |= doubted
    if is_latest := event.payment.version >= state.payment.version:
        event.payment.reference = state.payment.reference
        state.payment = event.payment
        await dispatches.reinstate(tx, state.payment)
    else:
        rules.infer_marks(state)
    rules.resume(state, now)
    await payments.update(tx, [(state, encode(state.payment))])
    await tx.execute("UPDATE payment SET revision = $2 WHERE id = $1", id, event.revision)
    if event.rail_outcome and is_latest:
        await dispatches.reinstate_outcome(tx, id, event.rail_outcome)
    await tx.execute(
        """
        INSERT INTO trail (payment, request, actor, summary)
        SELECT $1, unnest($2::uuid[]), 'restore', $3 ON CONFLICT (request) DO NOTHING
        """,
        *(id, event.resolutions, RECOVERED_RESOLUTION),
    )

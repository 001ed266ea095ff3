"""Finds the pending payments that nothing is working on, and takes one up again for a person.

A pending payment is always due at some time, either itself or through the dispatch to its rail.
"""

from collections.abc import AsyncIterator
from datetime import timedelta

from counterfoil.common.database import Connection
from counterfoil.common.messages.payments import peer_of
from counterfoil.payments.payments import engine, moves
from counterfoil.payments.payments.model import State
from counterfoil.payments.payments.work import Work
from counterfoil.payments.rails import store as dispatches

# Work that is due is taken up within seconds, unless there is a backlog.
_OVERDUE = timedelta(minutes=5)

# A restore holds back what is due, and so does a backlog on a rail that is being worked through.
_FOUND = """
    WITH since AS (
        SELECT now() - $1::interval AS moment WHERE NOT EXISTS (
            SELECT FROM restore WHERE coalesce(ended_at, 'infinity') > now() - $1::interval
        )
    ), working AS (
        SELECT DISTINCT rail FROM dispatch
        WHERE last_sent_at > now() - $1::interval
           OR (tries > 0 AND due_at BETWEEN now() - $1::interval AND now() + $1::interval)
    )
    SELECT reference, p.rail, p.due_at, d.due_at
    FROM payment p LEFT JOIN dispatch d ON d.payment = p.id LEFT JOIN since ON true
    WHERE status = 'pending' AND CASE
        WHEN p.due_at IS NOT NULL THEN p.due_at < moment
        WHEN d.due_at IS NOT NULL
            THEN d.due_at < moment AND d.rail NOT IN (SELECT rail FROM working)
        ELSE true END
    ORDER BY p.created_at
"""


async def faults(snapshot: Connection) -> AsyncIterator[str]:
    async for reference, rail, due_at, call_due_at in snapshot.cursor(_FOUND, _OVERDUE):
        if due_at:
            yield (
                f"payment {reference} has been due since {due_at:%Y-%m-%d %H:%M %Z}, and nothing "
                "has taken it up; see that payments and the relay are running"
            )
        elif call_due_at:
            yield (
                f"payment {reference} has waited for the {rail} rail since "
                f"{call_due_at:%Y-%m-%d %H:%M %Z}; see that a process runs that rail"
            )
        else:
            yield f"payment {reference} is pending, and nothing is due to work on it; replay it"


async def take_up(work: Work, state: State) -> bool:
    """False unless it is abandoned. If it is, the caller goes on to drive it."""
    payment, step = state.payment, engine.pending_step(state)
    if payment.status != "pending" or state.due_at:
        return False
    if step is None or step.name != moves.CALL_RAIL.name or peer_of(payment.rail):
        return True
    row = await work.tx.fetchrow("SELECT due_at FROM dispatch WHERE payment = $1", payment.id)
    if row is None:
        await dispatches.insert(work.tx, [payment])
    elif row["due_at"]:
        return False
    else:
        await work.tx.execute("UPDATE dispatch SET verdict = NULL WHERE payment = $1", payment.id)
    await dispatches.restart(work.tx, [payment.id])
    # The rail may have had it, so the next try is a question.
    await dispatches.doubt(work.tx, [payment])
    work.rails.add(payment.rail or "")
    return True

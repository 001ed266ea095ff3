"""Resumes the payments that a closed system account had stopped, once the ledger reopens it.

A refusal does not say in a field which account was closed, so each such payment is tried again. One
that was stopped by a customer's closed account is refused again, and waits as it did.
"""

from counterfoil.common.database import Pool
from counterfoil.payments.payments import engine
from counterfoil.payments.payments.saga import Saga

_AT_ONCE = 500


async def resume(pool: Pool, saga: Saga) -> None:
    # Oldest first, so that a charge is in its account before its chargeback is taken.
    ids = await pool.fetchval(
        """
        SELECT array(
            SELECT id::text FROM payment WHERE status = 'needs_attention' ORDER BY created_at, id
        )
        """
    )
    for start in range(0, len(ids), _AT_ONCE):
        async with saga.work() as work:
            states = await work.lock(set(ids[start : start + _AT_ONCE]))
            for state in sorted(states.values(), key=lambda state: state.payment.created_at):
                was_stopped = any(step.code == "account_closed" for step in state.payment.steps)
                if was_stopped and engine.try_again(state, singled_out=False):
                    work.drive(state)

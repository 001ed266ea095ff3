"""Writes a recovered payment's dispatch, so that a late answer or a return still finds it."""

import asyncio
import time

from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.messages.payments import Payment, peer_of
from counterfoil.common.messages.recovery import RailOutcome
from counterfoil.payments.payments import store as payments
from counterfoil.payments.rails.bank import store as bank
from counterfoil.payments.restores import rules


async def reinstate(tx: Connection, payment: Payment) -> None:
    """A call that the rail has decided stays decided."""
    step = rules.rail_step(payment)
    if step is None or step.code == "cancelled" or peer_of(payment.rail):
        await tx.execute("DELETE FROM dispatch WHERE payment = $1", payment.id)
        return
    await tx.execute(
        """
        INSERT INTO dispatch (
            key, payment, rail, action, created_at, sends, verdict, due_at, unattended
        )
        VALUES ($1, $2, $3, $4, $5, 1, $6, CASE WHEN $7 THEN now() END, $8)
        ON CONFLICT (key) DO UPDATE
        SET verdict = coalesce(dispatch.verdict, excluded.verdict), due_at = excluded.due_at,
            unattended = excluded.unattended
        """,
        *(step.id, payment.id, payment.rail, payment.kind, payment.created_at),
        {"applied": "settled", "refused": "rejected"}.get(step.status),
        step.status == "pending" and payment.code != "outcome_unknown",
        payment.code == "rail_not_running",
    )
    if payment.rail == "bank":
        await bank.remember(tx, [step.id])


async def reinstate_outcome(tx: Connection, payment: str, outcome: RailOutcome) -> None:
    await tx.execute(
        """
        UPDATE dispatch SET verdict = $2, by_person = $3, counted = $4, due_at = NULL
        WHERE payment = $1
        """,
        *(payment, outcome.verdict, outcome.by_person, outcome.counted),
    )


async def wait_for_all(pool: Pool, deadline: float) -> bool:
    """Wait until each payment that may have left has its dispatch again. False at the deadline.

    An event does not show the steps that followed it, so a recovered payment takes them again
    first. Until it has, its rail's answer would go to triage, and its return to suspense.
    """
    while await _any_on_its_way(pool):
        if time.monotonic() >= deadline:
            return False
        await asyncio.sleep(0.05)
    async with transaction(pool) as tx:
        rows = await tx.fetch(
            "SELECT key::text FROM dispatch WHERE rail = 'bank' AND verdict IS NULL AND sends > 0"
        )
        await bank.remember(tx, [row[0] for row in rows])
    return True


async def _any_on_its_way(pool: Pool) -> bool:
    rows = await pool.fetch(
        f"""
        SELECT {payments.STATE} FROM payment p
        WHERE due_at IS NOT NULL AND rail IS NOT NULL AND marks IS NOT NULL
          AND NOT EXISTS (SELECT FROM dispatch WHERE payment = p.id)
        """
    )
    states = map(payments.state_of, rows)
    return any(state.mark().doubted and not peer_of(state.payment.rail) for state in states)

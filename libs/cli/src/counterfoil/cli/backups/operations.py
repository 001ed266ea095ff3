"""Tells a recovered ledger again which payments keep which accounts from closing."""

from counterfoil.common.database import Pool, transaction
from counterfoil.common.messages.operations import EndOperation
from counterfoil.ledger.operations import service, store
from counterfoil.payments.payments import store as payments
from counterfoil.payments.payments import under_way


async def reconcile(ledger: Pool, payments_pool: Pool) -> None:
    """The ledger is read first. Payments has committed whatever it names, unless that was lost."""
    recorded = await store.not_ended(ledger)
    rows = await payments_pool.fetch(
        f"""
        SELECT {payments.STATE} FROM payment
        WHERE status <> 'completed' AND status IN ('pending', 'needs_attention')
          AND rail IS NOT NULL
        """
    )
    unfinished = {state.payment.id: state for state in map(payments.state_of, rows)}
    begun = filter(None, map(under_way.beginning, unfinished.values()))
    ended = (EndOperation(id=id, operation_id=id) for id in recorded if id not in unfinished)
    async with transaction(ledger) as tx:
        await service.record(tx, [*begun, *ended])

"""Whether a payment's journals, as the ledger has them, are what the payment says happened."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import datetime

from counterfoil.common.money import parse_written
from counterfoil.payments import chart
from counterfoil.payments.payments import engine, moves
from counterfoil.payments.payments.model import State

# Each entry is an account and minor units, negative for a credit.
Entries = Iterable[tuple[str, int]]


def fault(
    state: State, journals: Mapping[str, tuple[datetime, Entries]], since: datetime
) -> str | None:
    """What has happened from `since` on may be in the ledger and not yet in the payment."""
    payment = state.payment
    step = engine.pending_step(state)
    listed = {*payment.journals, step.id if step else None}
    if strange := [id for id, (at, _) in journals.items() if at < since and id not in listed]:
        return f"is {payment.status}, and does not list its journal {strange[0]}"
    if missing := [id for id in payment.journals if id not in journals]:
        return f"lists journal {missing[0]}, which the ledger lacks"
    if payment.status == "pending":
        if step and step.name == moves.CALL_RAIL.name:  # which may take days
            return None
        if step and step.name == moves.AWAIT_SETTLEMENT.name:
            return None if state.due_at and state.due_at >= since else "is still pending"
        waiting_from = state.changed_at if step else payment.execute_at or state.changed_at
        return "is still pending" if state.due_at and waiting_from < since else None
    if payment.status == "needs_attention":
        return None
    gaps: Counter[str] = Counter()
    for id in payment.journals:
        for account, units in journals[id][1]:
            gaps[account] += units
    for account, debit, amount in _effect(state):
        gaps[account] -= parse_written(amount)[0] * (1 if debit else -1)
    if wrong := [account for account, gap in gaps.items() if gap]:
        return f"is {payment.status}, and differs from its journals at {wrong[0]}"
    return None


def _effect(state: State) -> list[moves.Line]:
    payment = state.payment
    if payment.kind == "return" and (cleared := payment.refunded):
        pot, inward = chart.suspense(payment.currency), chart.enters_by_float(payment)
        debit, credit = (payment.source, pot) if inward else (pot, payment.destination)
        rest = moves.whole(moves.uncleared(payment))
        return [*rest, (debit, True, cleared), (credit, False, cleared)]
    if payment.status != "failed":
        return moves.whole(payment)
    if elsewhere := state.marks and state.marks.restore_to:
        paid = moves.total(payment)
        return [(payment.source, True, paid), (elsewhere, False, paid)]
    return []

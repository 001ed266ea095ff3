"""Money that a rail announces before it has settled. No I/O.

Such a payment begins with the step `settlement`, and books nothing until that step is applied: not
on the customer's account, and not on the float. What it waits for is in its metadata, so that its
events show it and a restore does not lose it.
"""

from dataclasses import dataclass
from datetime import date, datetime, timedelta

from counterfoil.common.messages.payments import Payment
from counterfoil.payments.payments.model import Marks, Order, State
from counterfoil.payments.rails.model import Outcome, Terms

UNCONFIRMED = "settlement_unconfirmed"
# The keys in the payment's metadata.
AWAITS, DATE = "awaits", "settlement_date"

# By what a payment awaits, the outcomes that say that its money has come.
_CONFIRMED_BY: dict[str | None, tuple[Outcome, ...]] = {
    "confirmation": ("accepted", "settled", "credited"),
    "cover": ("settled", "credited"),
    "review": ("credited",),
    None: ("settled", "credited"),
}
# An outcome overrules those before it, whichever arrives first.
STRENGTH: tuple[Outcome, ...] = (
    *("pending", "duplicate", "accepted", "rejected", "settled", "credited"),
)
_WAITING = {
    "confirmation": "it is an instant offer, and the rail has not confirmed it",
    "cover": "it is settled by a cover payment, and the rail has not confirmed the cover",
    "review": "its message is addressed to another bank, so the money may never have come",
}


@dataclass(slots=True)
class Wait:
    """`until` is when to look again. It is None if the payment now waits for a person."""

    detail: str
    until: datetime | None


def impose(order: Order, terms: Terms) -> None:
    """Make the order wait for whatever its terms still need."""
    if terms.awaits:
        order.metadata[AWAITS] = terms.awaits
        order.marks = order.marks or Marks()
        order.marks.grace_seconds = terms.grace_seconds
    if terms.date:
        order.metadata[DATE] = terms.date.day.isoformat()
        order.execute_at = terms.date.starts_at


def is_announced(payment: Payment) -> bool:
    """Whether its flow begins with the step. Callers cannot set the metadata of these kinds."""
    metadata = payment.metadata
    return payment.kind in ("incoming", "return") and (AWAITS in metadata or DATE in metadata)


def is_waiting(payment: Payment) -> bool:
    steps = payment.steps
    return is_announced(payment) and (not steps or steps[0].status == "pending")


def was_rejected(payment: Payment) -> bool:
    return is_announced(payment) and payment.steps[0].status == "refused"


def confirms(payment: Payment, outcome: Outcome) -> bool:
    return outcome in _CONFIRMED_BY[payment.metadata.get(AWAITS)]


def needs_confirmation(state: State) -> bool:
    return AWAITS in state.payment.metadata and not state.mark().confirmed


def postpone(payment: Payment, day: date, starts_at: datetime) -> None:
    if day.isoformat() > payment.metadata.get(DATE, ""):
        payment.metadata[DATE], payment.execute_at = day.isoformat(), starts_at


def wait_of(state: State, now: datetime) -> Wait | None:
    """None once the money has settled."""
    payment = state.payment
    if needs_confirmation(state):
        detail, grace = _WAITING[payment.metadata[AWAITS]], state.mark().grace_seconds
        if grace is None:
            return Wait(detail, None)
        deadline = (payment.execute_at or payment.created_at) + timedelta(seconds=grace)
        return Wait(detail, deadline if deadline > now else None)
    if payment.execute_at and payment.execute_at > now:
        return Wait(f"it settles on {payment.metadata[DATE]}", payment.execute_at)
    return None

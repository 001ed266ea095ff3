"""Divides money that comes back between the customer and suspense. No I/O.

A return takes from the customer, or gives the customer, what is left of its parent. Anything more
is the excess: a second return, which waits in suspense. If a refund of the parent later fails or
bounces, more is left of the parent, and that clears the excess. The excess is collected by the
command that follows the one that gives the money back, so the customer has no time to spend it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from counterfoil.common.chart import CUSTOMER_PREFIX, SUSPENSE_PREFIX, currency_of
from counterfoil.common.ids import derive_id
from counterfoil.common.messages.payments import Payment
from counterfoil.common.money import format_amount, parse_written
from counterfoil.payments import chart
from counterfoil.payments.payments import moves, rules, under_way
from counterfoil.payments.payments.flows import COLLECT, DELIVER, UNDO_TAKE
from counterfoil.payments.payments.model import Marks, Order, State

_CAME_IN = ("charge", "incoming")


@dataclass(slots=True)
class Clearing:
    """The excesses and the refunds that were changed, and the payment that clears a part of one."""

    changed: list[State] = field(default_factory=list)
    refunds: list[State] = field(default_factory=list)
    part: Order | None = None


def excess_id(return_id: str) -> str:
    return derive_id("excess", return_id)


def divide(parent: State, order: Order) -> list[Order]:
    """`order` is the whole return, between the float and suspense. Gives the returns to begin."""
    payment = parent.payment
    order.parent = payment.id
    units, decimals = parse_written(order.amount)
    same_currency = currency_of(order.source) == moves.delivered(payment)[1]
    left = rules.refundable(payment) if same_currency else 0
    if units <= left:
        return [_to_customer(parent, units, order)]
    parent.mark().overdrawn = True
    marks = Marks(unplaced=f"it is not within what is left of {payment.reference}")
    if not left:
        return [replace(order, marks=marks)]
    excess = replace(order, id=excess_id(order.id), marks=marks, metadata=dict(order.metadata))
    excess.amount = format_amount(units - left, decimals)
    return [_to_customer(parent, left, order), excess]


def join_case(order: Order, parent: State | None) -> None:
    """Marks a return or an adjustment that meets its parent in suspense as of the parent's case.

    Reports then set the two against each other. See `common/suspense.py`.
    """
    if order.parent and order.kind in ("return", "adjustment"):
        unplaced = order.marks and order.marks.unplaced
        if unplaced or (parent and parent.payment.code == "in_suspense"):
            order.metadata = order.metadata | {"parent_payment": order.parent}


def _to_customer(parent: State, units: int, order: Order) -> Order:
    payment, pot = parent.payment, chart.suspense(currency_of(order.source))
    rules.going_back(parent, units, order)
    if payment.kind in _CAME_IN and payment.code == "in_suspense" and not parent.waits_on:
        # Its account never had the money, and will not get it unless a person says so.
        order.source = pot
    if pot in (order.source, order.destination):
        order.marks = Marks(unplaced=f"the money of {payment.reference} was in suspense")
    return order


def free_bounced_refunds(parent: State, children: Sequence[State]) -> None:
    """The customer has again whatever came back of a refund, so a chargeback can take it."""
    refunds = [c.payment for c in children if c.payment.kind == "refund"]
    bounced = sum(_units(r.refunded) for r in refunds if not r.source.startswith(SUSPENSE_PREFIX))
    if more := bounced - parent.mark().bounced:
        gone, decimals = parse_written(parent.payment.refunded or "0")
        parent.payment.refunded = format_amount(max(gone - more, 0), decimals)
        parent.mark().bounced = bounced


def retry_order(state: State) -> tuple[bool, datetime]:
    """A sort key: oldest first, but returns that take from a customer come after everything else.

    Money that waits for an account is then in it before a chargeback is taken from it.
    """
    payment = state.payment
    takes = payment.kind == "return" and payment.source.startswith(CUSTOMER_PREFIX)
    return takes, payment.created_at


def is_waiting_excess(parent: State, child: State) -> bool:
    payment = child.payment
    outward = parent.payment.kind in _CAME_IN
    end, step = (payment.source, COLLECT) if outward else (payment.destination, DELIVER)
    return (
        parent.mark().overdrawn
        and (payment.kind, payment.code) == ("return", "in_suspense")
        and payment.currency == moves.delivered(parent.payment)[1]
        and end.startswith(SUSPENSE_PREFIX)
        and step not in child.mark().left
    )


def clear_excess(parent: State, children: Sequence[State]) -> Clearing:
    """Set whatever is now left of the parent against its excesses, the oldest first."""
    payment, clearing = parent.payment, Clearing()
    outward = payment.kind in _CAME_IN
    customer = payment.destination if outward else payment.source
    if payment.status not in ("completed", "returned") or customer.startswith(SUSPENSE_PREFIX):
        return clearing
    free_bounced_refunds(parent, children)
    # A person sent the money of these failed refunds elsewhere, so the customer does not have it.
    diverted = sum(_units(c.payment.amount) for c in children if c.marks and c.marks.restore_to)
    waiting = [child for child in children if is_waiting_excess(parent, child)]
    unwinding = [child for child in children if _is_unwinding(child)]
    for excess in sorted(waiting, key=lambda child: child.payment.created_at):
        owed = _units(moves.uncleared(excess.payment).amount)
        free = rules.refundable(payment) - diverted
        units = min(free + sum(map(rules.unclaimed, unwinding)), owed)
        if units <= 0:
            break
        order = _order_for(excess)
        claimant = excess.payment.id if units == owed else order.id
        clearing.refunds += _claim(payment, unwinding, units - free, claimant)
        rules.going_back(parent, units, order)
        parent.mark().returned = True
        if units == owed:
            excess.payment.source, excess.payment.destination = order.source, order.destination
            excess.payment.price = order.price
        else:
            clearing.part = _part_of(excess, order, outward)
        clearing.changed.append(excess)
    return clearing


def _is_unwinding(child: State) -> bool:
    """Whether it is a refund whose money is on its way back to the customer."""
    refund = child.payment
    return (
        refund.kind == "refund"
        and not refund.ended_at
        and under_way.has_step(refund, UNDO_TAKE)
        and not (child.marks and child.marks.restore_to)
    )


def _claim(parent: Payment, refunds: Sequence[State], units: int, claimant: str) -> list[State]:
    """Frees this much of the refunds before they have ended. Gives those that it changed."""
    changed = []
    for refund in refunds:
        if (share := min(units, rules.unclaimed(refund))) > 0:
            gone, decimals = parse_written(parent.refunded or "0")
            parent.refunded = format_amount(gone - share, decimals)
            refund.mark().claimed[claimant] = share
            units -= share
            changed.append(refund)
    return changed


def _order_for(excess: State) -> Order:
    payment = excess.payment
    id = derive_id("excess cleared", payment.id, payment.refunded or "")
    metadata = {"clears": payment.reference}
    return Order(id, b"", "return", "", "", "", metadata, payment.actor, excess.traceparent)


def _part_of(excess: State, order: Order, outward: bool) -> Order:
    """The float has had all of the excess already, so the part goes to or from suspense."""
    payment: Payment = excess.payment
    units, decimals = parse_written(order.amount)
    payment.refunded = format_amount(_units(payment.refunded) + units, decimals)
    rest = moves.uncleared(payment).amount
    excess.mark().unplaced = f"{rest} {payment.currency} of it is still more than what was left"
    order.parent, pot = payment.id, chart.suspense(payment.currency)
    if outward:
        order.destination, order.marks = pot, Marks(left=[DELIVER])
    else:
        order.source, order.marks = pot, Marks(left=[COLLECT])
    return order


def _units(amount: str | None) -> int:
    return parse_written(amount or "0")[0]

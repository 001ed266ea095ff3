"""What a payment's own record says about the ledger, and its event about its row. No I/O."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec.json import encode

from counterfoil.common.chart import currency_of, normal_side
from counterfoil.common.ids import derive_id
from counterfoil.common.messages.payments import Payment, Step, peer_of
from counterfoil.common.money import format_amount, parse_written
from counterfoil.payments import chart
from counterfoil.payments.payments import engine, flows, moves, settlement, under_way
from counterfoil.payments.payments.model import Marks, Order, State

# The steps that leave no outcome in the ledger.
_OUTSIDE = moves.CALL_RAIL.name, moves.AWAIT_SETTLEMENT.name, *under_way.STEPS
# A reinstated payment is not due until all its events have been read. If it went on from an
# earlier one, or without its saga's flags, it could take a step that it never took.
UNTIL_RECOVERED = datetime(9999, 1, 1, tzinfo=UTC)


def answered(payment: Payment) -> list[Step]:
    """The steps that the ledger decided."""
    ended = (step for step in payment.steps if step.status != "pending")
    return [step for step in ended if step.name not in _OUTSIDE and step.code != "cancelled"]


def commands(state: State) -> Iterator[tuple[Step, Any]]:
    """The latest attempt at each step, with what it asked of the ledger."""
    latest = {step.name: step for step in state.payment.steps}
    flow = flows.of(state.payment, state.marks or Marks())
    with suppress(StopIteration):
        move = next(flow)
        while step := latest.get(move.name):
            if move.type and move.name not in under_way.STEPS:
                ids = {"id": step.id, "operation_id": state.payment.id}
                yield step, move.type.decode(encode(ids | move.fields))
            if step.status == "pending":
                return
            move = flow.send(step)


def rail_step(payment: Payment) -> Step | None:
    return next((step for step in payment.steps if step.name == moves.CALL_RAIL.name), None)


def may_have_left(payment: Payment, now: datetime) -> bool:
    """Whether a rail may have had it in the time that was lost, without this row knowing."""
    if payment.rail is None or payment.kind not in ("payout", "refund", "charge", "internal"):
        return False
    step = rail_step(payment)
    undecided = step.status == "pending" if step else payment.status == "pending"
    return undecided and (payment.execute_at or now) <= now


def abandoned_step(row: State, event: Payment) -> Step | None:
    """A step that the row has begun, and that the payment ended without in the lost time."""
    step = engine.pending_step(row)
    if step is None or event.ended_at is None or step.name in _OUTSIDE:
        return None
    return None if any(each.id == step.id for each in answered(event)) else step


def infer_marks(state: State) -> None:
    """Set the marks that a payment's own event implies, for when its saga's event is lacking."""
    payment, marks = state.payment, state.mark()
    marks.parked = payment.code in ("outcome_unknown", "rail_not_running")
    marks.not_running = payment.detail if payment.code == "rail_not_running" else None
    marks.returned |= payment.status == "returned"
    names = {step.name for step in payment.steps}
    in_suspense = names & {flows.COLLECT, flows.DELIVER} or (
        payment.kind in ("incoming", "return", "adjustment") and payment.code == "in_suspense"
    )
    if in_suspense and "book" not in names:
        marks.unplaced = marks.unplaced or payment.detail or "it was in suspense"
    pot = chart.suspense(payment.currency)
    if settlement.is_waiting(payment) and pot in (payment.source, payment.destination):
        marks.unplaced = marks.unplaced or "it names no account that can take it"


def resume(state: State, now: datetime) -> None:
    """Set what a recovered payment waits for, so that it goes on from where it was."""
    payment, step = state.payment, engine.pending_step(state)
    state.changed_at = payment.ended_at or now
    dispatched = step and step is rail_step(payment) and not peer_of(payment.rail)
    state.due_at = UNTIL_RECOVERED if payment.status == "pending" and not dispatched else None
    ending = engine.play(state) if payment.status == "needs_attention" else None
    state.waits_on = engine.frozen_account(ending) if isinstance(ending, flows.Ending) else None


def count_refunds(parent: State, children: list[State]) -> None:
    """A refund changes its parent's row, and no event says so."""
    back = [
        child.payment
        for child in children
        if child.payment.kind in ("refund", "return") and child.payment.status != "failed"
        if child.payment.currency == moves.delivered(parent.payment)[1]
    ]
    whole, decimals = parse_written(moves.delivered(parent.payment)[0])
    units = sum(parse_written(each.amount)[0] for each in back)
    if units > whole:
        units, parent.mark().overdrawn = whole, True
    if units or parent.payment.refunded:
        parent.payment.refunded = format_amount(units, decimals)
        parent.mark().given_back = sum(parse_written(p.price.delivered)[0] for p in back if p.price)


def cover(needed_by: str, account: str, amount: str, traceparent: str) -> Order:
    """The account once had this money, or `needed_by` would have been refused. Suspense stands in
    for wherever it came from."""
    ends = [chart.suspense(currency_of(account)), account]
    if normal_side(account) == "debit":
        ends.reverse()
    id = derive_id("restore cover", needed_by, account)
    order = Order(id, b"", "adjustment", ends[0], ends[1], amount, {}, "restore", traceparent)
    why = f"a restore lost whatever gave {account} the {amount} that {needed_by} needed"
    order.marks = Marks(unplaced=why)
    return order

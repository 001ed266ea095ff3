"""Applies what a rail says about money that it announced earlier."""

from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id
from counterfoil.common.money import canonical, format_amount, parse_written
from counterfoil.payments import chart
from counterfoil.payments.payments import business_day, engine, returns, settlement
from counterfoil.payments.payments.model import Marks, Order, State
from counterfoil.payments.payments.settlement import STRENGTH
from counterfoil.payments.payments.work import Work
from counterfoil.payments.rails.model import Notice

# One notice begins at most a return and its excess, or an adjustment for each of those.
MOST_BEGUN = 2


async def apply(work: Work, payment: str, notice: Notice, actor: str) -> None:
    """The payment must be locked, and so must its excess if it has one."""
    ids = payment, returns.excess_id(payment)
    states = [work.states[id] for id in ids if id in work.states]
    _check_amount(states, notice)
    for state in states:
        work.note(state.payment.id, actor, notice.note)
        await _apply(work, state, notice, actor)


def _check_amount(states: list[State], notice: Notice) -> None:
    payment = states[0].payment
    if notice.money is None or not settlement.confirms(payment, notice.outcome):
        return
    units = sum(parse_written(state.payment.amount)[0] for state in states)
    amount = format_amount(units, parse_written(payment.amount)[1])
    if (canonical(notice.money[0]), notice.money[1]) != (canonical(amount), payment.currency):
        announced = f"{payment.reference} announced {amount} {payment.currency}"
        raise Problem("invalid_message", f"it confirms {' '.join(notice.money)}, but {announced}")


async def _apply(work: Work, state: State, notice: Notice, actor: str) -> None:
    payment, marks, outcome = state.payment, state.mark(), notice.outcome
    confirms = settlement.confirms(payment, outcome)
    if not confirms and outcome not in ("rejected", "duplicate"):
        return
    overrules = STRENGTH.index(outcome) > STRENGTH.index(marks.outcome or "duplicate")
    if overrules:
        marks.outcome = outcome
    if settlement.is_waiting(payment):
        if confirms:
            marks.confirmed = True
            if (date := notice.date) and date.day > await business_day.hold(work.tx):
                settlement.postpone(payment, date.day, date.starts_at)
        elif overrules or outcome == "rejected" or not marks.confirmed:
            detail = f"the rail rejected it: {notice.reason or 'unspecified'}"
            engine.end_step(state, "refused", work.now, "rail_rejected", detail)
    elif overrules and confirms == (settlement.was_rejected(payment) != marks.corrected):
        marks.corrected = not marks.corrected
        await _correct(work, state, notice, actor, came=confirms)
    work.drive(state)


async def _correct(work: Work, state: State, notice: Notice, actor: str, *, came: bool) -> None:
    """The rail contradicts how the payment ended, and the float must follow the rail."""
    payment, rail = state.payment, state.payment.rail or ""
    id = derive_id("correction", payment.id, notice.outcome)
    if id in await work.lock([id]):  # a restore lost the marks, and kept the correction
        return
    ends = [chart.float_of(rail, payment.currency), chart.suspense(payment.currency)]
    source, destination = ends if came else reversed(ends)
    order = Order(id, b"", "adjustment", source, destination, payment.amount, {}, actor, "")
    order.traceparent, order.rail, order.parent = state.traceparent, rail, payment.id
    if came or payment.kind != "incoming" or settlement.was_rejected(payment):
        said = "settled" if came else "rejected"
        order.marks = Marks(unplaced=f"the rail {said} {payment.reference} after all")
        work.begin(order)
        return
    order.kind, order.metadata = "return", {"reason": notice.reason or "unspecified"}
    await work.begin_return(state, order)

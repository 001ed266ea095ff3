"""Which payments cross to another region, and what the two sides say.

A crossing is a payment in each region. The sender's moves the money from the payer into its
clearing account, and waits. The receiver's moves it from its own clearing account to the payee, or
fails, and that outcome is the answer however often it is asked for.
"""

from collections.abc import Mapping

from counterfoil.common.errors import Problem
from counterfoil.common.ids import fingerprint
from counterfoil.common.messages.crossings import ENDED, SENT, Crossing, CrossingEnded
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.money import parse_written
from counterfoil.common.regions import Region, check_home, home_of
from counterfoil.payments import chart
from counterfoil.payments.payments import moves, rules
from counterfoil.payments.payments.model import Marks, Order, State
from counterfoil.payments.rails.model import Parties, Party


def route(order: Order, here: str, regions: Mapping[str, Region]) -> Order | Problem:
    """A payment is made in the region of the account that pays, or that a charge funds."""
    if problem := check_home(order.source, here, regions):
        return problem
    if order.kind != "internal":
        return check_home(order.destination, here, regions) or order
    if (home := home_of(order.destination, regions) or here) != here:
        order.rail = chart.rail_to(home)
    return order


def request(state: State) -> Envelope:
    payment = state.payment
    amount, currency = moves.delivered(payment)
    crossing = Crossing(
        payment=payment.id,
        reference=payment.reference,
        source=payment.source,
        destination=None if payment.origin else payment.destination,
        refunds=payment.origin,
        amount=amount,
        currency=currency,
        metadata=payment.metadata,
        actor=payment.actor,
    )
    return SENT.wrap(crossing, f"{payment.id}:sent", payment.id, state.traceparent)


def answer(arrival: State) -> Envelope:
    payment, origin = arrival.payment, arrival.payment.origin
    assert origin is not None
    ended = CrossingEnded(origin, payment.code, payment.detail)
    return ENDED.wrap(ended, f"{origin}:ended", origin, arrival.traceparent)


def arrival(crossing: Crossing, peer: str, traceparent: str, known: Mapping[str, int]) -> Order:
    """One that cannot be paid is still recorded, so that its refusal is final."""
    currency, marks = crossing.currency, Marks()
    if known.get(currency) != parse_written(crossing.amount)[1]:
        marks.refusal = "unknown_asset", f"{currency} is not registered alike in both regions"
    source = chart.clearing(peer, currency)
    return Order(
        id=rules.arrival_id(peer, crossing.payment),
        fingerprint=fingerprint(crossing.destination, crossing.refunds, crossing.amount, currency),
        kind="return" if crossing.refunds else "incoming",
        source=source,
        destination=crossing.destination or source,
        amount=crossing.amount,
        metadata=crossing.metadata,
        actor=crossing.actor,
        traceparent=traceparent,
        rail=chart.rail_to(peer),
        parties=Parties(
            Party(account=crossing.source), references={"end_to_end_id": crossing.reference}
        ),
        marks=marks,
        origin=crossing.payment,
    )


def take_back(parent: State | None, order: Order, others_may_fail: bool) -> None:
    """Aim an arriving refund at whoever paid, at the rate that they paid."""
    assert order.marks is not None
    if order.marks.refusal:
        return
    clearing = order.source
    # The parent may still be pending, if the answer that it was delivered was lost.
    if not parent or moves.landing(parent.payment) != clearing or parent.payment.code:
        order.marks.refusal = "not_refundable", "it refunds no payment that this region made"
        return
    try:
        units = parse_written(order.amount)[0]
        rules.going_back(parent, units, order, others_may_fail=others_may_fail)
    except Problem as problem:
        order.marks.refusal = problem.code, problem.detail
    order.source = clearing

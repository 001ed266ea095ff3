"""Which requests become payments, and how much of a payment can go back."""

from collections.abc import Mapping
from datetime import UTC, datetime

from counterfoil.common.chart import CUSTOMER_PREFIX, LOAN_PREFIX, SUSPENSE_PREFIX, currency_of
from counterfoil.common.directory import Directory
from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id, fingerprint
from counterfoil.common.messages.payments import Payment, PaymentKind, Price, peer_of
from counterfoil.common.money import decimals_of, format_amount, parse_amount, parse_written
from counterfoil.payments import chart
from counterfoil.payments.payments import moves, own_accounts
from counterfoil.payments.payments.flows import DELIVER
from counterfoil.payments.payments.model import Order, State
from counterfoil.payments.payments.requests import Outsider, PaymentRequest
from counterfoil.payments.rails.model import Action, Parties, Rail

OWNER = "payments"


def check(
    id: str,
    request: PaymentRequest,
    actor: str,
    traceparent: str,
    known: Mapping[str, int],
    rails: Mapping[str, Rail],
    directory: Directory,
) -> Order:
    """The first problem that applies is raised. None of them uses up the id."""
    kind, source, destination, outsider = _ends(request)
    currency = currency_of(source)
    decimals = decimals_of(currency, known)
    if request.amount is None:
        raise Problem("invalid_request", "give an amount, or a quote")
    amount = format_amount(parse_amount(request.amount, currency, decimals), decimals)
    metadata = request.metadata or {}
    order = Order(id, b"", kind, source, destination, amount, metadata, actor, traceparent)
    if outsider:
        order.rail, order.parties = outsider.rail, outsider.parties(pays=kind == "charge")
        if not own_accounts.redirect(order, order.parties.payee, directory):
            action: Action = "charge" if kind == "charge" else "payout"
            check_rail(rails, outsider.rail, action, amount, currency, order.parties)
    # PostgreSQL cannot read every offset that a caller may write.
    order.execute_at = request.execute_at and request.execute_at.astimezone(UTC)
    # These are the ends as they were asked for, so a redirected payout's repeat is recognised.
    order.fingerprint = fingerprint(
        *(source, destination, amount, sorted(metadata.items()), order.parties),
        request.execute_at and request.execute_at.timestamp(),
    )
    return order


def check_customer(*codes: str | None) -> None:
    for code in codes:
        if code and not code.startswith(CUSTOMER_PREFIX):
            raise Problem("not_customer_account", f"{code} does not begin with {CUSTOMER_PREFIX}")
    if len(codes) > 1 and codes[0] and codes[0] == codes[1]:
        raise Problem("same_account", "the source and the destination are the same account")


def check_rail(
    rails: Mapping[str, Rail], name: str, action: Action, amount: str, currency: str, to: Parties
) -> None:
    if name not in rails:
        others = ", ".join(sorted(rails)) or "none"
        raise Problem("unknown_rail", f"no rail {name} is set up to carry it; set up: {others}")
    rails[name].check(action, amount, currency, to)


def _ends(request: PaymentRequest) -> tuple[PaymentKind, str, str, Outsider | None]:
    source, destination = request.source, request.destination
    payer, payee = request.payer, request.payee
    repays = not payer and destination is not None and destination.startswith(LOAN_PREFIX)
    check_customer(source, None if repays else destination)
    if source and destination and not (payer or payee):
        if currency_of(destination) != currency_of(source):
            detail = f"{source} and {destination} differ in currency; a conversion needs a quote"
            raise Problem("currency_mismatch", detail)
        return "loan_repayment" if repays else "internal", source, destination, None
    if source and payee and not (payer or destination):
        return "payout", source, chart.float_of(payee.rail, currency_of(source)), payee
    if payer and destination and not (source or payee):
        return "charge", chart.float_of(payer.rail, currency_of(destination)), destination, payer
    raise Problem(
        "invalid_request",
        "give source and destination, source and payee, payer and destination, or a quote",
    )


def begin(order: Order, reference: str, now: datetime) -> State:
    payment = Payment(
        id=order.id,
        reference=reference,
        kind=order.kind,
        status="pending",
        code=None,
        detail=None,
        source=order.source,
        destination=order.destination,
        amount=order.amount,
        currency=currency_of(order.source),
        metadata=order.metadata,
        steps=[],
        journals=[],
        actor=order.actor,
        created_at=now,
        ended_at=None,
        version=1,
        price=order.price,
        rail=order.rail,
        quote=order.quote,
        parent=order.parent,
        execute_at=order.execute_at,
        origin=order.origin,
    )
    return State(payment, order.marks, order.fingerprint, order.traceparent, now)


def arrival_id(sender: str, payment: str) -> str:
    """The id, in the region that receives it, of a payment made in the region `sender`."""
    return derive_id("arrival", sender, payment)


def check_refundable(state: State, region: str) -> None:
    payment = state.payment
    if payment.kind not in ("internal", "charge", "incoming"):
        detail = f"{payment.reference} is of kind {payment.kind}, which cannot be refunded"
    elif payment.status not in ("completed", "returned"):
        detail = f"{payment.reference} has not completed: its status is {payment.status}"
    elif payment.kind == "internal" and (peer := peer_of(payment.rail)):
        there = arrival_id(region, payment.id)
        detail = f"{payment.reference} is refunded in region {peer}, where it is payment {there}"
    elif not payment.destination.startswith(CUSTOMER_PREFIX):
        detail = f"{payment.reference} did not reach a customer's account"
    elif state.marks and state.marks.overdrawn:
        detail = f"{payment.reference} has a return that did not fit in what was left of it"
    else:
        return
    raise Problem("not_refundable", detail)


def refundable(payment: Payment) -> int:
    """The minor units of what was delivered that have not gone back."""
    return _units(moves.delivered(payment)[0]) - _units(payment.refunded or "0")


def is_converted(payment: Payment) -> bool:
    return moves.delivered(payment)[1] != payment.currency


def going_back(parent: State, units: int, order: Order, *, others_may_fail: bool = False) -> None:
    """Reserve some of what was delivered, and fill in the order that takes it back.

    It goes at the payment's own rate, rounded down, and the last part makes up the whole. Fees
    are not given back. A part is also given the fractions that earlier parts dropped, unless one
    of those may yet fail: it would then keep a fraction that nobody had paid for.
    """
    payment, marks = parent.payment, parent.mark()
    amount, currency = moves.delivered(payment)
    total, decimals = parse_written(amount)
    left = refundable(payment)
    if not 0 < units <= left:
        rest = format_amount(left, decimals)
        raise Problem("exceeds_refundable", f"{rest} {currency} of {payment.reference} is left")
    gone = total - left + units
    payment.refunded = format_amount(gone, decimals)
    order.parent, order.rail = payment.id, payment.rail
    order.source, order.destination = payment.destination, payment.source
    order.amount = format_amount(units, decimals)
    if currency != payment.currency:
        net, places = parse_written(moves.net(payment))
        given = max(net * gone // total - marks.given_back, 0)
        if others_may_fail:
            given = min(given, net * units // total)
        marks.given_back += given
        none, back = format_amount(0, decimals), format_amount(given, places)
        order.price = Price([], none, order.amount, None, back, payment.currency, {})


def unclaimed(refund: State) -> int:
    """The minor units of a refund that no chargeback has taken while it was being unwound."""
    claimed = refund.marks.claimed.values() if refund.marks else ()
    return _units(refund.payment.amount) - sum(claimed)


def stays_after_all(parent: State, failed: State) -> None:
    """A refund has failed, so its amount is free again."""
    payment, marks, refund = parent.payment, parent.mark(), failed.payment
    units, decimals = unclaimed(failed), parse_written(refund.amount)[1]
    payment.refunded = format_amount(_units(payment.refunded or "0") - units, decimals)
    if refund.price:
        marks.given_back -= _units(refund.price.delivered)
    if refund.source.startswith(SUSPENSE_PREFIX):
        marks.left.remove(DELIVER)
        marks.returned = False
        marks.unplaced = f"{refund.reference} did not send it back: {refund.detail}"


def _units(amount: str) -> int:
    return parse_written(amount)[0]

"""The saga of an internal payment: accepted, one journal, then completed or failed."""

from collections.abc import Mapping
from datetime import datetime

from counterfoil.common.chart import CUSTOMER_PREFIX, currency_of
from counterfoil.common.errors import Problem
from counterfoil.common.ids import derive_id, fingerprint
from counterfoil.common.messages.commands import POST_TRANSFER, PostTransfer
from counterfoil.common.messages.envelope import Envelope
from counterfoil.common.messages.ledger import Journal, Refusal
from counterfoil.common.messages.payments import BY_STATUS, Payment, PaymentStatus, Step, StepStatus
from counterfoil.common.money import decimals_of, format_amount, parse_amount
from counterfoil.payments.payments.model import Answer, Order, PaymentRequest

OWNER = "payments"
_STEP, _ATTEMPT = "transfer", 1
_STEP_STATUS: dict[PaymentStatus, StepStatus] = {
    "pending": "pending",
    "completed": "posted",
    "failed": "refused",
}


def check(
    id: str, request: PaymentRequest, actor: str, traceparent: str, known: Mapping[str, int]
) -> Order:
    """The first problem that applies is raised. None of them uses up the id."""
    source, destination = request.source, request.destination
    for code in (source, destination):
        if not code.startswith(CUSTOMER_PREFIX):
            raise Problem("not_customer_account", f"{code} does not begin with {CUSTOMER_PREFIX}")
    if source == destination:
        raise Problem("same_account", "the source and the destination are the same account")
    currency = currency_of(source)
    if currency_of(destination) != currency:
        raise Problem("currency_mismatch", f"the source is in {currency}, and {destination} is not")
    decimals = decimals_of(currency, known)
    amount = parse_amount(request.amount, currency, decimals)
    metadata = request.metadata or {}
    meaning = fingerprint("internal", source, destination, amount, sorted(metadata.items()))
    return Order(id, meaning, source, destination, amount, decimals, metadata, actor, traceparent)


def begin(order: Order, reference: str, now: datetime) -> Payment:
    # The step's id follows from the payment's, so sending its command again is harmless.
    step = derive_id("step", order.id, _STEP, _ATTEMPT)
    return Payment(
        id=order.id,
        reference=reference,
        status="pending",
        code=None,
        detail=None,
        source=order.source,
        destination=order.destination,
        amount=format_amount(order.amount, order.decimals),
        currency=currency_of(order.source),
        metadata=order.metadata,
        steps=steps(step, "pending"),
        journals=[],
        actor=order.actor,
        created_at=now,
        ended_at=None,
        version=1,
    )


def steps(id: str, status: PaymentStatus) -> list[Step]:
    return [Step(id, _STEP, _ATTEMPT, _STEP_STATUS[status])]


def command(payment: Payment, region: str, traceparent: str) -> Envelope:
    transfer = PostTransfer(
        id=payment.steps[-1].id,
        debit=payment.source,
        credit=payment.destination,
        amount=payment.amount,
        kind="payment",
        operation_id=payment.id,
        metadata=payment.metadata,
    )
    # One key, so that the ledger decides payments in the order that they were accepted.
    return POST_TRANSFER.wrap(transfer, transfer.id, region, traceparent)


def event(payment: Payment, traceparent: str) -> Envelope:
    id = f"{payment.id}:{payment.version}"
    return BY_STATUS[payment.status].wrap(payment, id, payment.id, traceparent)


def read_answer(result: Journal | Refusal, traceparent: str) -> Answer | None:
    if result.owner != OWNER or result.operation_id is None:
        return None
    if isinstance(result, Journal):
        return Answer(result.operation_id, result.id, "completed", None, None, traceparent)
    if result.code == "id_conflict":
        # The id has some other outcome, so this says nothing about where the money is.
        raise Problem("id_conflict", f"payment {result.operation_id}: {result.detail}")
    return Answer(result.operation_id, result.id, "failed", result.code, result.detail, traceparent)

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from fastapi import Query
from starlette.responses import Response

from counterfoil.common.auth import OPERATE
from counterfoil.common.chart import CUSTOMER_PREFIX
from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem, apply_to_valid, or_raise
from counterfoil.common.fields import Strict
from counterfoil.common.http.api import BATCH_BODY_LIMIT, Api
from counterfoil.common.http.batches import Items, Results, check_each, label_of
from counterfoil.common.http.calls import Call, answer, created
from counterfoil.common.http.paging import VERSION, Page, PageQuery
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id
from counterfoil.common.messages.payments import Payment, PaymentStatus
from counterfoil.common.telemetry import metrics
from counterfoil.payments.payments import store, trail
from counterfoil.payments.payments.intake import Intake
from counterfoil.payments.payments.model import Accepted
from counterfoil.payments.payments.operating import Operations, too_late
from counterfoil.payments.payments.requests import (
    CancelRequest,
    PaymentReplayRequest,
    PaymentRequest,
    RefundRequest,
    ResolveRequest,
)
from counterfoil.payments.payments.saga import Saga
from counterfoil.payments.payments.search import PaymentQuery, search
from counterfoil.payments.payments.trail import TrailLine
from counterfoil.payments.rails.model import Parties


class PaymentBatch(Strict):
    payments: Items[PaymentRequest]


@dataclass(slots=True)
class Resumed:
    """How many payments were set going again."""

    replayed: int


@dataclass(slots=True)
class PaymentResult:
    """`refused` means that the item was invalid or in conflict, and made no payment."""

    id: str | None
    reference: str | None
    status: PaymentStatus | Literal["refused"]
    code: str | None
    detail: str | None


def add_routes(api: Api, pool: Pool, saga: Saga, intake: Intake) -> None:
    async def accept(
        call: Call, requests: list[tuple[str, PaymentRequest]]
    ) -> list[Accepted | Problem]:
        results = await intake.accept(call.actor, call.traceparent, requests)
        if wait := call.wait:
            accepted = [result for result in results if isinstance(result, Accepted)]
            pending = {a.payment.id for a in accepted if a.payment.status == "pending"}
            ended = await saga.waiters.wait(pending, wait)
            for each in accepted:
                each.payment = ended.get(each.payment.id, each.payment)
        return results

    @api.write("/v1/payments", Payment, [202, 201, 200])
    async def make_payment(call: Call, body: PaymentRequest) -> Response:
        """202 while it is pending. With `Prefer: wait`, 201 once it has completed or failed."""
        (result,) = await accept(call, [(call.identify(body.id), body)])
        accepted = or_raise(result)
        return created(accepted.payment, accepted.fresh, accepted.payment.status == "pending")

    @api.write("/v1/payments/batch", Results[PaymentResult], [202, 200], limit=BATCH_BODY_LIMIT)
    async def make_payments(call: Call, body: PaymentBatch) -> Response:
        """Each payment stands alone. 202 while any is pending."""
        requests = check_each(
            body.payments, PaymentRequest, lambda p, at: (call.identify(p.id, at), p)
        )
        outcomes = await apply_to_valid(requests, partial(accept, call))
        results = list(map(_result, body.payments, outcomes))
        refused = [each.code for each in outcomes if isinstance(each, Problem)]
        metrics.count_refusals("payments", "batch", refused)
        return answer(Results(results), 202 if any(r.status == "pending" for r in results) else 200)

    @api.read("/v1/payments")
    async def list_payments(query: Annotated[PaymentQuery, Query()]) -> Page[Payment]:
        """Newest first."""
        return await search(pool, query)

    @api.read("/v1/payments/{id}")
    async def get_payment(id: Id) -> Payment:
        return found((await store.find(pool, [id])).get(id), f"payment {id}").payment

    @api.read("/v1/payments/{id}/parties", OPERATE)
    async def get_parties(id: Id) -> Parties:
        """Who a payment on a rail is between. After their retention only `references` is left."""
        await get_payment(id)
        return (await trail.parties_of(pool, [id])).get(id, Parties())

    @api.read("/v1/payments/{id}/trail", OPERATE)
    async def list_trail(id: Id, query: Annotated[PageQuery, Query()]) -> Page[TrailLine]:
        """What its rail and people have said, oldest first. Rails' messages carry names."""
        await get_payment(id)
        lines = await trail.page(pool, id, query.after(VERSION), query.fetch)
        return query.page(lines, lambda line: line.number)

    @api.write("/v1/payments/{id}/refunds", Payment, [202, 201, 200])
    async def refund_payment(call: Call, id: Id, body: RefundRequest) -> Response:
        """The refund is a payment of its own. It goes at the original rate, and fees are kept."""
        refund_id = call.identify(body.id)
        accepted = or_raise(await intake.refund(refund_id, id, body, call.actor, call.traceparent))
        refund = await _outcome(saga, call, accepted.payment)
        return created(refund, accepted.fresh, refund.status == "pending")


def add_operator_routes(api: Api, operations: Operations) -> None:
    @api.write("/v1/payments/{id}/cancel", Payment, [202, 200])
    async def cancel_payment(call: Call, id: Id, body: CancelRequest) -> Response:
        """202 while it unwinds, or while the ledger may yet say that it came too late."""
        payment = await operations.cancel(id, body.reason, call.actor)
        payment = await _outcome(operations.saga, call, payment)
        if payment.status == "completed":
            raise too_late(payment)
        return _going(payment)

    @api.write("/v1/payments/replay", Resumed, [200], scope=OPERATE)
    async def replay_payments(call: Call, body: PaymentReplayRequest) -> Response:
        """Try again whatever these payments are stuck on. Nothing is paid twice by it."""
        return answer(Resumed(await operations.replay(body, call.actor)))

    @api.write("/v1/payments/{id}/resolve", Payment, [202, 200], scope=OPERATE)
    async def resolve_payment(call: Call, id: Id, body: ResolveRequest) -> Response:
        """Decide a payment that needs attention. The reason goes into its trail."""
        # To put one of the bank's own accounts in is a manual journal with no second person.
        ours = body.account and not body.account.startswith(CUSTOMER_PREFIX)
        if ours and "admin" not in call.scopes:
            detail = f"{body.account} is not a customer's, which takes an admin; or leave the money"
            raise Problem("forbidden", f"{detail} in suspense, and propose a journal")
        request = call.identify(body.id)
        payment = await operations.resolve(id, request, body, call.actor, call.traceparent)
        return _going(await _outcome(operations.saga, call, payment))


async def _outcome(saga: Saga, call: Call, payment: Payment) -> Payment:
    if payment.status != "pending":
        return payment
    return (await saga.waiters.wait([payment.id], call.wait)).get(payment.id, payment)


def _going(payment: Payment) -> Response:
    return answer(payment, 202 if payment.status == "pending" else 200)


def _result(item: object, outcome: Accepted | Problem) -> PaymentResult:
    if isinstance(outcome, Problem):
        return PaymentResult(label_of(item, "id"), None, "refused", outcome.code, outcome.detail)
    payment = outcome.payment
    return PaymentResult(
        payment.id, payment.reference, payment.status, payment.code, payment.detail
    )

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from fastapi import Query
from starlette.responses import Response

from counterfoil.common.database import Pool
from counterfoil.common.errors import Problem, apply_to_valid, or_raise
from counterfoil.common.fields import Strict
from counterfoil.common.http.api import BATCH_BODY_LIMIT, Api
from counterfoil.common.http.batches import Items, Results, check_each, label_of
from counterfoil.common.http.calls import Call, answer, created
from counterfoil.common.http.paging import TIME_AND_ID, Page, PageQuery
from counterfoil.common.http.problems import found
from counterfoil.common.ids import Id
from counterfoil.common.messages.payments import Payment, PaymentStatus
from counterfoil.payments.payments import store
from counterfoil.payments.payments.model import Accepted, PaymentRequest
from counterfoil.payments.payments.saga import Saga


class PaymentBatch(Strict):
    payments: Items[PaymentRequest]


class PaymentQuery(PageQuery):
    status: PaymentStatus | None = None


@dataclass(slots=True)
class PaymentResult:
    """`refused` means that the item was invalid or in conflict, and made no payment."""

    id: str | None
    reference: str | None
    status: PaymentStatus | Literal["refused"]
    code: str | None
    detail: str | None


def add_routes(api: Api, pool: Pool, saga: Saga) -> None:
    async def accept(
        call: Call, requests: list[tuple[str, PaymentRequest]]
    ) -> list[Accepted | Problem]:
        results = await saga.accept(call.actor, call.traceparent, requests)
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
        return answer(Results(results), 202 if any(r.status == "pending" for r in results) else 200)

    @api.read("/v1/payments")
    async def list_payments(query: Annotated[PaymentQuery, Query()]) -> Page[Payment]:
        """Newest first."""
        payments = await store.page(pool, query.status, query.after(TIME_AND_ID), query.fetch)
        return query.page(payments, lambda payment: (payment.created_at, payment.id))

    @api.read("/v1/payments/{id}")
    async def get_payment(id: Id) -> Payment:
        payment, _ = found((await store.find(pool, [id])).get(id), f"payment {id}")
        return payment


def _result(item: object, outcome: Accepted | Problem) -> PaymentResult:
    if isinstance(outcome, Problem):
        return PaymentResult(label_of(item, "id"), None, "refused", outcome.code, outcome.detail)
    payment = outcome.payment
    return PaymentResult(
        payment.id, payment.reference, payment.status, payment.code, payment.detail
    )

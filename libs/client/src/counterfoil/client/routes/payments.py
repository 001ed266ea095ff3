from collections.abc import AsyncGenerator, Iterable, Mapping

from counterfoil.client.answers import PaymentResult, Results
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.items import NewPayment, identified
from counterfoil.client.session import Request, Session, path
from counterfoil.client.values import AnyId, Money, minted
from counterfoil.common.messages.payments import Payment, PaymentStatus


class AsyncPayments:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def pay(
        self,
        source: str,
        destination: str,
        amount: Money,
        *,
        metadata: Mapping[str, str] | None = None,
        id: AnyId | None = None,
        wait: int = 10,
    ) -> Payment:
        """Waits up to `wait` seconds for the end. Read `status`: a failed payment is not raised."""
        body = NewPayment(source, destination, amount, id=minted(id), metadata=metadata).body()
        return await self._session.create("payments", "/v1/payments", body, Payment, wait=wait)

    async def pay_many(
        self, payments: Iterable[NewPayment], *, wait: int = 10
    ) -> list[PaymentResult]:
        """Up to 10,000, in order, each on its own."""
        ids, bodies = identified(payments)
        body = {"payments": bodies}
        request = Request("payments", "POST", "/v1/payments/batch", body, ids=ids, wait=wait)
        return (await self._session.call(request, Results[PaymentResult])).results

    async def get(self, id: AnyId) -> Payment:
        return await self._session.get("payments", path("/v1/payments/{}", id), Payment)

    def search(
        self, *, status: PaymentStatus | None = None, page_size: int | None = None
    ) -> AsyncGenerator[Payment]:
        """Newest first."""
        return self._session.each(
            "payments", "/v1/payments", Payment, status=status, limit=page_size
        )


class Payments(Twin):
    pay = blocking(AsyncPayments.pay)
    pay_many = blocking(AsyncPayments.pay_many)
    get = blocking(AsyncPayments.get)
    search = iterating(AsyncPayments.search)

import time
from collections.abc import Iterable, Mapping
from datetime import datetime

from counterfoil.client.answers import Parties, PaymentResult, Results, Resumed, TrailLine
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.items import NewPayment, Outsider, QuotedPayment, identified
from counterfoil.client.listing import Listing
from counterfoil.client.session import Request, Session, path
from counterfoil.client.values import AnyId, Money, given, listed, minted, some, written_if_given
from counterfoil.common.messages.payments import Payment, PaymentKind, PaymentStatus
from counterfoil.common.vocabulary import Resolution


class AsyncPayments:
    """A write waits up to `wait` seconds for the end. Read `status`: a failure is not raised.

    `replay` and `resolve` need the scope `operate` or `admin`.
    """

    def __init__(self, session: Session) -> None:
        self._session = session

    async def pay(
        self,
        source: str | Outsider,
        destination: str | Outsider,
        amount: Money,
        *,
        execute_at: datetime | None = None,
        metadata: Mapping[str, str] | None = None,
        id: AnyId | None = None,
        wait: int = 10,
    ) -> Payment:
        """Between customers; or a payout to an `Outsider`, or a charge from one."""
        body = NewPayment(
            source, destination, amount, execute_at=execute_at, id=minted(id), metadata=metadata
        ).body()
        if execute_at and execute_at.timestamp() > time.time() + wait:
            wait = 0
        return await self._session.create("payments", "/v1/payments", body, Payment, wait=wait)

    async def execute(
        self,
        quote: AnyId,
        *,
        metadata: Mapping[str, str] | None = None,
        id: AnyId | None = None,
        wait: int = 10,
    ) -> Payment:
        """Make the payment that an open quote priced."""
        body = QuotedPayment(quote, id=minted(id), metadata=metadata).body()
        return await self._session.create("payments", "/v1/payments", body, Payment, wait=wait)

    async def pay_many(
        self, payments: Iterable[NewPayment | QuotedPayment], *, wait: int = 10
    ) -> list[PaymentResult]:
        """Up to 10,000, in order, each on its own."""
        ids, bodies = identified(payments)
        body = {"payments": bodies}
        request = Request("payments", "POST", "/v1/payments/batch", body, ids=ids, wait=wait)
        return (await self._session.call(request, Results[PaymentResult])).results

    async def refund(
        self,
        payment: AnyId,
        amount: Money | None = None,
        *,
        customer_name: str | None = None,
        metadata: Mapping[str, str] | None = None,
        id: AnyId | None = None,
        wait: int = 10,
    ) -> Payment:
        """All that is left, or an `amount` in the delivered currency. Gives the refund."""
        where = path("/v1/payments/{}/refunds", payment)
        body = given(id=minted(id), amount=written_if_given(amount), metadata=metadata)
        body |= given(customer_name=customer_name)
        return await self._session.create("payments", where, body, Payment, wait=wait)

    async def cancel(self, payment: AnyId, *, reason: str | None = None, wait: int = 10) -> Payment:
        """It is cancelled once its `code` says so. Raises `TooLate` if it has left."""
        where = path("/v1/payments/{}/cancel", payment)
        request = Request("payments", "POST", where, given(reason=reason), wait=wait)
        return await self._session.call(request, Payment)

    async def replay(
        self,
        ids: Iterable[AnyId] | None = None,
        *,
        rail: str | None = None,
        code: str | None = None,
        reason: str | None = None,
    ) -> Resumed:
        """Try again those that need attention: all, unless some are named or filtered."""
        body = given(ids=listed(ids), rail=rail, code=code, reason=reason)
        request = Request("payments", "POST", "/v1/payments/replay", body, unhurried=True)
        return await self._session.call(request, Resumed)

    async def resolve(
        self,
        payment: AnyId,
        outcome: Resolution,
        *,
        reason: str,
        account: str | None = None,
        id: AnyId | None = None,
        wait: int = 10,
    ) -> Payment:
        """Decide one that needs attention. `account` is where `move` puts the money."""
        where = path("/v1/payments/{}/resolve", payment)
        body = given(id=minted(id), outcome=outcome, reason=reason, account=account)
        return await self._session.create("payments", where, body, Payment, wait=wait)

    async def get(self, id: AnyId) -> Payment:
        return await self._session.get("payments", path("/v1/payments/{}", id), Payment)

    async def parties(self, id: AnyId) -> Parties:
        """It takes the same scope as `trail`."""
        return await self._session.get("payments", path("/v1/payments/{}/parties", id), Parties)

    def trail(self, id: AnyId, *, page_size: int | None = None) -> Listing[TrailLine]:
        """What its rail and people have said, oldest first."""
        where = path("/v1/payments/{}/trail", id)
        return self._session.each("payments", where, TrailLine, limit=page_size)

    def search(
        self,
        *,
        status: PaymentStatus | None = None,
        code: str | None = None,
        kind: PaymentKind | None = None,
        rail: str | None = None,
        parent: AnyId | None = None,
        reference: str | None = None,
        ids: Iterable[AnyId] | None = None,
        failed_for: str | None = None,
        known_as: str | None = None,
        page_size: int | None = None,
    ) -> Listing[Payment]:
        """Newest first. `ids` is 1 to 100 of them. `known_as` is a rail's or payer's reference."""
        return self._session.each(
            "payments",
            "/v1/payments",
            Payment,
            status=status,
            code=code,
            kind=kind,
            rail=rail,
            parent=parent,
            reference=reference,
            id=some(ids),
            failed_for=failed_for,
            known_as=known_as,
            limit=page_size,
        )


class Payments(Twin):
    pay = blocking(AsyncPayments.pay)
    execute = blocking(AsyncPayments.execute)
    pay_many = blocking(AsyncPayments.pay_many)
    refund = blocking(AsyncPayments.refund)
    cancel = blocking(AsyncPayments.cancel)
    replay = blocking(AsyncPayments.replay)
    resolve = blocking(AsyncPayments.resolve)
    get = blocking(AsyncPayments.get)
    parties = blocking(AsyncPayments.parties)
    trail = iterating(AsyncPayments.trail)
    search = iterating(AsyncPayments.search)

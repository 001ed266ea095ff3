from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.listing import Listing
from counterfoil.client.session import Session, path
from counterfoil.client.values import AnyId, Money, given, minted, written
from counterfoil.common.messages.customers import Loan


class AsyncLoans:
    """A repayment is a payment to the loan's `account`."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def open(
        self,
        customer: AnyId,
        destination: str,
        amount: Money,
        *,
        product: str,
        id: AnyId | None = None,
        wait: int = 10,
    ) -> Loan:
        """Lend into the customer's account. Read `status`: a failed payout is not raised."""
        where = path("/v1/customers/{}/loans", customer)
        body = given(
            id=minted(id), destination=destination, amount=written(amount), product=product
        )
        return await self._session.create("customers", where, body, Loan, wait=wait)

    async def get(self, customer: AnyId, id: AnyId) -> Loan:
        where = path("/v1/customers/{}/loans/{}", customer, id)
        return await self._session.get("customers", where, Loan)

    def of(self, customer: AnyId, *, page_size: int | None = None) -> Listing[Loan]:
        """Oldest first."""
        where = path("/v1/customers/{}/loans", customer)
        return self._session.each("customers", where, Loan, limit=page_size)


class Loans(Twin):
    open = blocking(AsyncLoans.open)
    get = blocking(AsyncLoans.get)
    of = iterating(AsyncLoans.of)

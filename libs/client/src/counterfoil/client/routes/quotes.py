from counterfoil.client.answers import Parties, Quote
from counterfoil.client.blocking import Twin, blocking
from counterfoil.client.items import Outsider, end
from counterfoil.client.session import Request, Session, path
from counterfoil.client.values import AnyId, Money, given, minted, written


class AsyncQuotes:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def create(
        self,
        source: str,
        destination: str | Outsider,
        amount: Money,
        *,
        currency: str | None = None,
        id: AnyId | None = None,
        wait: int = 10,
    ) -> Quote:
        """Price a payment of `amount`, fees included, and hold its funds.

        `currency` is what an `Outsider` is to get. Read `status`: once it is "open", pass the
        quote's id to `payments.execute`.
        """
        body = given(id=minted(id), source=source, amount=written(amount), currency=currency)
        body |= end(destination, "destination", "payee")
        return await self._session.create("payments", "/v1/quotes", body, Quote, wait=wait)

    async def get(self, id: AnyId) -> Quote:
        return await self._session.get("payments", path("/v1/quotes/{}", id), Quote)

    async def parties(self, id: AnyId) -> Parties:
        """It takes the same scope as `payments.trail`."""
        return await self._session.get("payments", path("/v1/quotes/{}/parties", id), Parties)

    async def release(self, id: AnyId) -> Quote:
        """Free the funds now, rather than at its expiry."""
        request = Request("payments", "POST", path("/v1/quotes/{}/release", id))
        return await self._session.call(request, Quote)


class Quotes(Twin):
    create = blocking(AsyncQuotes.create)
    get = blocking(AsyncQuotes.get)
    parties = blocking(AsyncQuotes.parties)
    release = blocking(AsyncQuotes.release)

from counterfoil.client.answers import AccountBalance, Activity, Book, Headroom
from counterfoil.client.answers.trends import Trend
from counterfoil.client.blocking import Twin, blocking
from counterfoil.client.session import Session, path
from counterfoil.common.vocabulary import Span


class AsyncReadModel:
    """Figures that may be a little late. Never decide on funds with them."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def book(self, *, region: str | None = None) -> Book:
        """The whole bank's totals, or one region's."""
        return await self._session.get("readmodel", "/v1/book", Book, region=region)

    async def balance(
        self, code: str, *, min_version: int | None = None, region: str | None = None
    ) -> AccountBalance:
        """To see your own write, pass the version that it gave."""
        where = path("/v1/balances/{}", code)
        return await self._session.get(
            "readmodel", where, AccountBalance, min_version=min_version, region=region
        )

    async def headroom(self, currency: str) -> Headroom:
        return await self._session.get("readmodel", path("/v1/headroom/{}", currency), Headroom)

    async def activity(self, *, minutes: int | None = None) -> Activity:
        return await self._session.get("readmodel", "/v1/activity", Activity, minutes=minutes)

    async def trend(self, *, span: Span | None = None, currency: str | None = None) -> Trend:
        """Journals and payments over time, and with `currency` that currency's totals."""
        return await self._session.get(
            "readmodel", "/v1/trend", Trend, span=span, currency=currency
        )


class ReadModel(Twin):
    book = blocking(AsyncReadModel.book)
    balance = blocking(AsyncReadModel.balance)
    headroom = blocking(AsyncReadModel.headroom)
    activity = blocking(AsyncReadModel.activity)
    trend = blocking(AsyncReadModel.trend)

from counterfoil.client.answers import AccountBalance, Activity, Book, Headroom
from counterfoil.client.blocking import Twin, blocking
from counterfoil.client.session import Session, path


class AsyncReadModel:
    """Figures that may be a little late. Never decide on funds with them."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def book(self) -> Book:
        return await self._session.get("readmodel", "/v1/book", Book)

    async def balance(self, code: str, *, min_version: int | None = None) -> AccountBalance:
        """To see your own write, pass the version that it gave."""
        where = path("/v1/balances/{}", code)
        return await self._session.get("readmodel", where, AccountBalance, min_version=min_version)

    async def headroom(self, currency: str) -> Headroom:
        return await self._session.get("readmodel", path("/v1/headroom/{}", currency), Headroom)

    async def activity(self, *, minutes: int | None = None) -> Activity:
        return await self._session.get("readmodel", "/v1/activity", Activity, minutes=minutes)


class ReadModel(Twin):
    book = blocking(AsyncReadModel.book)
    balance = blocking(AsyncReadModel.balance)
    headroom = blocking(AsyncReadModel.headroom)
    activity = blocking(AsyncReadModel.activity)

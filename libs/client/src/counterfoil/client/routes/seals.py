from counterfoil.client.answers import Seal
from counterfoil.client.blocking import Twin, blocking
from counterfoil.client.session import Request, Session


class AsyncSeals:
    """The hash chain over the books."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def seal(self) -> Seal:
        """Seal all that has been recorded, and give the new head."""
        request = Request("ledger", "POST", "/v1/seals", {}, unhurried=True)
        return await self._session.call(request, Seal)

    async def head(self) -> Seal:
        return await self._session.get("ledger", "/v1/seals/head", Seal)


class Seals(Twin):
    seal = blocking(AsyncSeals.seal)
    head = blocking(AsyncSeals.head)

from counterfoil.client.answers import Asset
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.listing import Listing
from counterfoil.client.session import Request, Session


class AsyncAssets:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def register(self, code: str, decimals: int) -> Asset:
        """Add an asset that ISO 4217 lacks. Its decimals can never change."""
        body = {"code": code, "decimals": decimals}
        return await self._session.call(Request("ledger", "POST", "/v1/assets", body), Asset)

    def all(self, *, page_size: int | None = None) -> Listing[Asset]:
        return self._session.each("ledger", "/v1/assets", Asset, limit=page_size)


class Assets(Twin):
    register = blocking(AsyncAssets.register)
    all = iterating(AsyncAssets.all)

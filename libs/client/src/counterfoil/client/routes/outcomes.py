from collections.abc import Iterable

from counterfoil.client.answers import Outcome, UsedIds
from counterfoil.client.blocking import Twin, blocking
from counterfoil.client.session import Request, Session, path
from counterfoil.client.values import AnyId, listed


class AsyncOutcomes:
    """What became of an id in the ledger."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def get(self, id: AnyId) -> Outcome:
        """`NotFound` is not final: a request may still be on its way."""
        return await self._session.get("ledger", path("/v1/outcomes/{}", id), Outcome)

    async def used(self, ids: Iterable[AnyId]) -> set[str]:
        """Which of up to 10,000 ids have an outcome."""
        request = Request("ledger", "POST", "/v1/outcomes/used", {"ids": listed(ids)})
        return set((await self._session.call(request, UsedIds)).used)

    async def void(self, id: AnyId) -> Outcome:
        """Abandon a write of unknown outcome: refuse its id if unused, else give its outcome."""
        request = Request("ledger", "POST", path("/v1/outcomes/{}/void", id))
        return await self._session.call(request, Outcome)


class Outcomes(Twin):
    get = blocking(AsyncOutcomes.get)
    used = blocking(AsyncOutcomes.used)
    void = blocking(AsyncOutcomes.void)

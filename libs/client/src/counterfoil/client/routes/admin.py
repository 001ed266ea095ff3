from typing import Literal

from counterfoil.client.answers import DeadLetter, Rebuild, Replayed
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.listing import Listing
from counterfoil.client.session import Request, Session, path
from counterfoil.client.values import AnyId, given, minted
from counterfoil.common.vocabulary import LetterStatus, Service

Owner = Literal["ledger", "payments", "customers"]


class AsyncAdmin:
    """These need the scope `admin`. For dead letters, `operate` is enough."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def dead_letters(
        self, service: Service, *, status: LetterStatus | None = None, page_size: int | None = None
    ) -> Listing[DeadLetter]:
        """Oldest first. Those that are parked, unless `status` says otherwise."""
        where = path("/v1/{}/dead-letters", service)
        return self._session.each(service, where, DeadLetter, status=status, limit=page_size)

    async def replay_dead_letter(self, service: Service, id: AnyId) -> DeadLetter:
        where = path("/v1/{}/dead-letters/{}/replay", service, id)
        return await self._session.call(Request(service, "POST", where), DeadLetter)

    async def discard_dead_letter(self, service: Service, id: AnyId) -> DeadLetter:
        where = path("/v1/{}/dead-letters/{}/discard", service, id)
        return await self._session.call(Request(service, "POST", where), DeadLetter)

    async def replay_history(
        self,
        service: Owner,
        *,
        topic: Literal["replay", "events"] | None = None,
        id: AnyId | None = None,
    ) -> Replayed:
        """Publish a service's history again. There is no timeout on the answer."""
        id = minted(id)
        where, body = path("/v1/{}/replays", service), given(id=id, topic=topic)
        request = Request(service, "POST", where, body, id=id, unhurried=True)
        return await self._session.call(request, Replayed)

    async def begin_rebuild(self, *, id: AnyId | None = None) -> Rebuild:
        """Begin an empty read model. Then replay each service's history with the same id."""
        return await self._session.create("readmodel", "/v1/rebuilds", {"id": minted(id)}, Rebuild)

    async def rebuild(self, id: AnyId) -> Rebuild:
        return await self._session.get("readmodel", path("/v1/rebuilds/{}", id), Rebuild)


class Admin(Twin):
    dead_letters = iterating(AsyncAdmin.dead_letters)
    replay_dead_letter = blocking(AsyncAdmin.replay_dead_letter)
    discard_dead_letter = blocking(AsyncAdmin.discard_dead_letter)
    replay_history = blocking(AsyncAdmin.replay_history)
    begin_rebuild = blocking(AsyncAdmin.begin_rebuild)
    rebuild = blocking(AsyncAdmin.rebuild)

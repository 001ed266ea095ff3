from collections.abc import AsyncIterable
from os import PathLike

from counterfoil.client.answers.reconciliation import Loaded, LoadedStatement, Withdrawn
from counterfoil.client.blocking import Twin, blocking, iterating
from counterfoil.client.listing import Listing
from counterfoil.client.routes.files import content_of
from counterfoil.client.session import Request, Session, path
from counterfoil.client.values import AnyId, given, minted


class AsyncBankStatements:
    """What other banks say of our float accounts."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def load(
        self,
        file: bytes | str | PathLike[str] | AsyncIterable[bytes],
        *,
        account: str | None = None,
    ) -> Loaded:
        """A camt.053, MT940 or CSV file, as its path or its bytes. Loaded twice, it counts once.

        `account` is the float account, where the file does not tell. Read `gaps`, and each
        statement's `problems`: they are not raised. `AsyncClient` also takes the file in pieces,
        which it passes on as they come, in a single attempt.
        """
        where = "/v1/statements"
        if account is not None:
            where = path("/v1/reconciliations/{}/statements", account)
        request = Request(
            "payments",
            "POST",
            where,
            file if isinstance(file, AsyncIterable) else content_of(file),
            media_type="application/octet-stream",
            unhurried=True,
            once=isinstance(file, AsyncIterable),
        )
        return await self._session.call(request, Loaded)

    async def get(self, id: AnyId) -> LoadedStatement:
        return await self._session.get("payments", path("/v1/statements/{}", id), LoadedStatement)

    def search(
        self,
        *,
        account: str | None = None,
        adds_up: bool | None = None,
        page_size: int | None = None,
    ) -> Listing[LoadedStatement]:
        """Newest first."""
        query = {"account": account, "adds_up": adds_up, "limit": page_size}
        return self._session.each("payments", "/v1/statements", LoadedStatement, **query)

    async def withdraw(
        self, statement: AnyId, *, reason: str, id: AnyId | None = None
    ) -> Withdrawn:
        """Take out one that was loaded by mistake. What its lines matched is open again."""
        id, where = minted(id), path("/v1/statements/{}/withdraw", statement)
        body = given(id=id, reason=reason)
        request = Request("payments", "POST", where, body, id=id, unhurried=True)
        return await self._session.call(request, Withdrawn)


class BankStatements(Twin):
    load = blocking(AsyncBankStatements.load)
    get = blocking(AsyncBankStatements.get)
    search = iterating(AsyncBankStatements.search)
    withdraw = blocking(AsyncBankStatements.withdraw)

"""The ledger's routes as an import uses them. Every request here is safe to send again."""

import asyncio
import gc
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from typing import Any

from counterfoil.cli.importing.model import Account, Position
from counterfoil.client.errors import NotFound
from counterfoil.client.session import Request, Session
from counterfoil.common.money import parse_written

PAGE = 1000


class Ledger:
    def __init__(self, session: Session) -> None:
        self._session = session

    async def post(self, path: str, body: Mapping[str, object] | AsyncIterable[bytes]) -> Any:
        return await self._call(Request("ledger", "POST", path, body))

    async def find(self, path: str) -> Any:
        try:
            return await self._call(Request("ledger", "GET", path))
        except NotFound:
            return None

    async def _call(self, request: Request) -> Any:
        # httpx leaves each exchange in a reference cycle, with megabytes of body attached.
        gc.collect(1)
        return await self._session.call(request, dict)

    async def pages(self, path: str, **query: Any) -> AsyncIterator[tuple[list[Any], bool]]:
        """Each page's items, and whether more follow."""
        query["limit"] = PAGE
        while True:
            page = await self._call(Request("ledger", "GET", path, query=query))
            yield page["items"], page["next"] is not None
            if page["next"] is None:
                return
            query["cursor"] = page["next"]

    async def post_batch(self, path: str, body: bytes, sent: asyncio.Event) -> list[Any]:
        """Sets `sent` once the body has left, after which the caller's work delays nothing."""
        try:
            answer = await self.post(path, _Body(body, sent))
        finally:
            sent.set()
        return list(answer["results"])

    async def decimals(self) -> dict[str, int]:
        return {
            asset["code"]: asset["decimals"]
            async for assets, _ in self.pages("/v1/assets")
            for asset in assets
        }

    async def positions(self, accounts: list[Account]) -> AsyncIterator[tuple[Account, Position]]:
        """Of those that exist. Lists all accounts, unless asking for each would be quicker."""
        left = {account.code: account for account in accounts}
        pages = 0
        async for items, more in self.pages("/v1/accounts"):
            for item in items:
                if account := left.pop(item["code"], None):
                    yield account, _position(item, account)
            if not more:
                return
            pages += 1
            if pages > len(left) // 10:
                break
        for code, account in left.items():
            if item := await self.find(f"/v1/accounts/{code}"):
                yield account, _position(item, account)


class _Body:
    def __init__(self, body: bytes, sent: asyncio.Event) -> None:
        self._body = body
        self._sent = sent

    async def __aiter__(self) -> AsyncIterator[bytes]:
        yield self._body
        self._sent.set()


def net_debit(entry: dict[str, Any]) -> int:
    units = parse_written(entry["amount"])[0]
    return units if entry["direction"] == "debit" else -units


def _position(item: dict[str, Any], account: Account) -> Position:
    return Position(
        posted=parse_written(item["posted"])[0],
        held=parse_written(item["posted"])[0] - parse_written(item["available"])[0],
        floor=None if item["floor"] is None else parse_written(item["floor"])[0],
        status=item["status"],
        version=item["version"],
        metadata=item["metadata"] if account.wanted and account.wanted.metadata else None,
        owner=item["owner"],
    )

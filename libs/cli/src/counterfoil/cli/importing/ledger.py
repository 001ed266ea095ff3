"""The ledger's routes as an import uses them. Every request here is safe to send again."""

import asyncio
import gc
from collections.abc import AsyncIterator
from typing import Any

from counterfoil.cli.failure import Failure
from counterfoil.cli.importing.model import Account, Position
from counterfoil.cli.target import Services
from counterfoil.common.money import parse_written

PAGE = 1000
_PAUSES = (0.2, 0.5, 1, 2, 4, 8)
_PASSING = ("did not answer", "said unavailable:", "said overloaded:")


class Ledger:
    def __init__(self, services: Services) -> None:
        self._services = services

    async def call(self, method: str, path: str, **request: Any) -> Any:
        # httpx leaves each exchange in a reference cycle, with megabytes of body attached.
        gc.collect(1)
        for pause in _PAUSES:
            try:
                return await self._services.call("ledger", method, path, **request)
            except Failure as failure:
                if not any(words in str(failure) for words in _PASSING):
                    raise
            await asyncio.sleep(pause)
        return await self._services.call("ledger", method, path, **request)

    async def find(self, path: str) -> Any:
        try:
            return await self.call("GET", path)
        except Failure as failure:
            if "said not_found:" in str(failure):
                return None
            raise

    async def pages(self, path: str, **query: Any) -> AsyncIterator[tuple[list[Any], bool]]:
        """Each page's items, and whether more follow."""
        query["limit"] = PAGE
        while True:
            page = await self.call("GET", path, params=query)
            yield page["items"], page["next"] is not None
            if page["next"] is None:
                return
            query["cursor"] = page["next"]

    async def post_batch(self, path: str, body: bytes, sent: asyncio.Event) -> list[Any]:
        """Sets `sent` once the body has left, after which the caller's work delays nothing."""
        headers = {"Content-Type": "application/json", "Content-Length": str(len(body))}
        try:
            answer = await self.call("POST", path, content=_Body(body, sent), headers=headers)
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
        held=parse_written(item["held"])[0],
        floor=None if item["floor"] is None else parse_written(item["floor"])[0],
        status=item["status"],
        version=item["version"],
        metadata=item["metadata"] if account.wanted and account.wanted.metadata else None,
    )

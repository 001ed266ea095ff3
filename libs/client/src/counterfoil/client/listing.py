"""A list, to be read whole or a page at a time."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any, Generic, TypeVar

import msgspec

Item = TypeVar("Item")


class Page(msgspec.Struct, Generic[Item]):
    """It may be empty without being the last."""

    items: list[Item]
    next: str | None


class Listing(AsyncGenerator[Item]):
    """Iterate for every item. Nothing is asked for until then."""

    def __init__(self, fetch: Callable[[str | None], Awaitable[Page[Item]]]) -> None:
        self._fetch = fetch
        self._items = _every_item(fetch)

    async def page(self, cursor: str | None = None) -> Page[Item]:
        """The first page, or the one that an earlier page's `next` names."""
        return await self._fetch(cursor)

    async def asend(self, value: None) -> Item:
        return await self._items.asend(value)

    async def athrow(self, *error: Any) -> Item:
        return await self._items.athrow(*error)

    async def aclose(self) -> None:
        await self._items.aclose()


async def _every_item(fetch: Callable[[str | None], Awaitable[Page[Item]]]) -> AsyncGenerator[Item]:
    cursor = None
    while True:
        page = await fetch(cursor)
        for item in page.items:
            yield item
        if (cursor := page.next) is None:
            return

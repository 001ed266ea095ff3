"""The HTTP client with which other services are asked, with the token of whoever is asking."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache

import httpx

from counterfoil.common.http.relaying import for_callers

Http = Callable[[], httpx.AsyncClient]


@asynccontextmanager
async def open_http() -> AsyncIterator[Http]:
    """Made once, when first needed, as loading certificates takes a tenth of a second."""
    async with AsyncExitStack() as closing:

        @cache
        def http() -> httpx.AsyncClient:
            client = for_callers()
            closing.push_async_callback(client.aclose)
            return client

        yield http

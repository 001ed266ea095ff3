"""The only I/O in the HTTP client, in an asynchronous form and a blocking one.

Everything above this is written once, as coroutines. On the blocking wire they never suspend, so
`finish` can run one to its end with no event loop and no thread.
"""

import asyncio
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Iterator
from contextlib import asynccontextmanager
from typing import TypeVar

import httpx

Result = TypeVar("Result")

PIECE = 1 << 20


class AsyncWire:
    def __init__(self, http: httpx.AsyncClient) -> None:
        self.http = http
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        async with self._turn:
            yield

    async def send(self, request: httpx.Request, stream: bool) -> httpx.Response:
        response = await self.http.send(request, stream=stream)
        if not response.is_success:
            await response.aread()
        return response

    async def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes]:
        try:
            async for chunk in response.aiter_bytes():
                yield chunk
        finally:
            await response.aclose()

    async def pieces(self, content: bytes) -> AsyncGenerator[bytes]:
        for piece in BlockingWire.pieces(content):
            yield piece

    async def pause(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class BlockingWire:
    def __init__(self, http: httpx.Client) -> None:
        self.http = http
        self._turn = threading.Lock()

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        with self._turn:
            yield

    async def send(self, request: httpx.Request, stream: bool) -> httpx.Response:
        response = self.http.send(request, stream=stream)
        if not response.is_success:
            response.read()
        return response

    async def chunks(self, response: httpx.Response) -> AsyncGenerator[bytes]:
        try:
            for chunk in response.iter_bytes():
                yield chunk
        finally:
            response.close()

    @staticmethod
    def pieces(content: bytes) -> Iterator[bytes]:
        return (content[at : at + PIECE] for at in range(0, len(content), PIECE))

    async def pause(self, seconds: float) -> None:
        time.sleep(seconds)  # noqa: ASYNC251


def finish(work: Awaitable[Result]) -> Result:
    try:
        next(work.__await__())
    except StopIteration as end:
        result: Result = end.value
        return result
    raise RuntimeError("a blocking call awaited something other than its wire")

"""The connections to one endpoint.

aiohttp takes a quarter of the processor time that httpx's own core does. Here it follows no
redirect, keeps no cookie, unpacks no body and reads no proxy from the environment.
"""

import asyncio
import socket
import ssl
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache

import aiohttp
import httpx
from aiohttp.abc import AbstractResolver, ResolveResult
from aiohttp.http import HttpProcessingError
from yarl import URL

from counterfoil.common.errors import Problem
from counterfoil.payments.retry_after import seconds_to_wait
from counterfoil.payments.webhooks import rules, targets
from counterfoil.payments.webhooks.model import Attempt, Due, Tried
from counterfoil.payments.webhooks.resolving import Resolver

# Of a header, and of a body, which is read only so that its connection can be used again.
_MOST_READ = 64 * 1024
_LONGEST_HEADER, _MOST_HEADERS = 32 * 1024, 100


class _Checked(AbstractResolver):
    """The addresses that were checked are dialled. Asked again, the name might give others."""

    def __init__(self, sandbox: bool) -> None:
        self._resolver = Resolver(sandbox)

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        return [
            ResolveResult(hostname=host, host=address, port=port, family=its, proto=0, flags=0)
            for address, its in (await self._resolver.addresses(host, port)).items()
        ]

    async def close(self) -> None:
        self._resolver.close()


class Poster:
    def __init__(self, url: str, sandbox: bool, seconds: float) -> None:
        self._target = to = targets.parse(url)
        self._url = URL(f"{to.scheme}://{to.authority}{to.path}", encoded=True)
        self._sandbox = sandbox
        self._seconds = seconds
        self._resolver = _Checked(sandbox)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                resolver=self._resolver,
                use_dns_cache=False,
                keepalive_timeout=rules.KEEP_ALIVE,
                ssl=_trust() if to.scheme == "https" else True,
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            max_field_size=_LONGEST_HEADER,
            max_headers=_MOST_HEADERS,
        )

    async def post(self, due: Due, secrets: Sequence[str]) -> Tried:
        now, began = datetime.now(UTC), time.monotonic()
        tried = Tried(due, Attempt(now, 0, None, None))
        try:
            async with asyncio.timeout(self._seconds):
                await self._exchange(tried, rules.headers_of(due, secrets, now))
        except (Problem, OSError, aiohttp.ClientError, HttpProcessingError) as error:
            # The status decides, whatever becomes of the rest of the answer.
            if tried.attempt.status is None:
                tried.attempt.error = self._explain(error)
        tried.attempt.duration_ms = round((time.monotonic() - began) * 1000)
        return tried

    async def aclose(self) -> None:
        await self._resolver.close()
        await self._session.close()

    async def _exchange(self, tried: Tried, headers: dict[str, str]) -> None:
        if not self._sandbox:
            # aiohttp does not ask the resolver about a host that is an address already.
            targets.require_allowed(self._target)
        async with self._session.post(
            self._url, data=tried.due.body, headers=headers, allow_redirects=False
        ) as response:
            tried.attempt.status = response.status
            tried.asked = seconds_to_wait(response.headers, time.time())
            read = 0
            while read <= _MOST_READ and (block := await response.content.readany()):
                read += len(block)

    def _explain(self, error: BaseException) -> str:
        match error:
            case Problem():
                return f"{error.code}: {error.detail}"
            case TimeoutError():
                return f"no answer in {self._seconds:g} s"
            case aiohttp.ClientConnectorDNSError():
                return f"the name does not resolve: {error.strerror}"
            case aiohttp.ClientConnectorError():
                return f"could not connect: {_printable(error.os_error)}"
            case OSError():
                return f"cut off: {_printable(error)}"
        # Its text would quote what the other side sent.
        return "the answer was missing, or was not HTTP"


def _printable(error: Exception) -> str:
    return ascii(str(error) or type(error).__name__)[1:-1][:200]


@cache
def _trust() -> ssl.SSLContext:
    """The usual public authorities, or those in `SSL_CERT_FILE`."""
    return httpx.create_ssl_context()

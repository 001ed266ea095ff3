"""The connection to one endpoint.

httpcore, under httpx, lets us choose the address that is dialled. It also follows no redirect,
keeps no cookie, unpacks no body and reads no proxy from the environment.
"""

import asyncio
import socket
import ssl
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, partial

import httpcore
import httpx

from counterfoil.common.cancelling import within
from counterfoil.common.errors import Problem
from counterfoil.payments.webhooks import rules, targets
from counterfoil.payments.webhooks.model import Attempt, Due, Tried

# Less than servers usually allow, so that we are the ones to hang up.
KEEP_ALIVE = 1.5
_LOOK_UP_SECONDS = 5
# An answer is read only so that its connection can be used again.
_MOST_READ = 64 * 1024
_FAULTS = (OSError, httpcore.NetworkError, httpcore.ProtocolError, httpcore.TimeoutException)


class _Dialler(httpcore.AnyIOBackend):
    def __init__(self, sandbox: bool) -> None:
        self._sandbox = sandbox
        # In a shared pool, a name whose server hangs would hold up every other look-up.
        self._resolver = ThreadPoolExecutor(1, "webhook-resolver")

    async def addresses(self, host: str, port: int) -> list[str]:
        look_up = partial(socket.getaddrinfo, host.encode(), port, type=socket.SOCK_STREAM)
        found = await asyncio.get_running_loop().run_in_executor(self._resolver, look_up)
        addresses = list(dict.fromkeys(str(each[4][0]) for each in found))
        if not self._sandbox:
            targets.require_public(host, addresses)
        return addresses

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,  # noqa: ASYNC109
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        # The address that was checked is dialled. Asked again, the name might give another.
        *others, last = await self.addresses(host, port)
        for address in others:
            with suppress(httpcore.ConnectError, httpcore.ConnectTimeout):
                return await super().connect_tcp(address, port, timeout and timeout / 4)
        return await super().connect_tcp(last, port)

    def close(self) -> None:
        self._resolver.shutdown(wait=False, cancel_futures=True)


async def check(url: str, sandbox: bool) -> None:
    """For a new endpoint. A name that does not resolve yet passes: each connection checks too."""
    target = targets.parse(url)
    if sandbox:
        return
    targets.require_tls(target)
    dialler = _Dialler(sandbox)
    try:
        with suppress(OSError):
            await within(dialler.addresses(target.host, target.port), _LOOK_UP_SECONDS)
    finally:
        dialler.close()


class Poster:
    def __init__(self, url: str, sandbox: bool, seconds: float) -> None:
        self._target = targets.parse(url)
        self._sandbox = sandbox
        self._seconds = seconds
        self._dialler = _Dialler(sandbox)
        # A pool for each request: a shared one looks over all its connections at every step.
        self._free: list[httpcore.AsyncConnectionPool] = []

    async def post(self, due: Due, secrets: Sequence[str]) -> Tried:
        now, began = datetime.now(UTC), time.monotonic()
        tried = Tried(due, Attempt(now, 0, None, None))
        pool = self._free.pop() if self._free else self._new_pool()
        try:
            async with asyncio.timeout(self._seconds):
                await self._exchange(pool, tried, rules.headers_of(due, secrets, now))
        except (Problem, *_FAULTS) as error:
            # The status decides, whatever becomes of the rest of the answer.
            if tried.attempt.status is None:
                tried.attempt.error = self._explain(error)
        finally:
            self._free.append(pool)
        tried.attempt.duration_ms = round((time.monotonic() - began) * 1000)
        return tried

    async def aclose(self) -> None:
        self._dialler.close()
        for pool in self._free:
            await pool.aclose()

    def _new_pool(self) -> httpcore.AsyncConnectionPool:
        return httpcore.AsyncConnectionPool(
            ssl_context=_trust() if self._target.scheme == "https" else None,
            keepalive_expiry=KEEP_ALIVE,
            network_backend=self._dialler,
        )

    async def _exchange(
        self, pool: httpcore.AsyncConnectionPool, tried: Tried, headers: dict[str, str]
    ) -> None:
        to = self._target
        if not self._sandbox:
            targets.require_tls(to)
        async with pool.stream(
            "POST",
            httpcore.URL(scheme=to.scheme, host=to.host, port=to.port, target=to.path),
            headers=[("host", to.authority), *headers.items()],
            content=tried.due.body,
            extensions={"timeout": {"connect": self._seconds}},
        ) as response:
            tried.attempt.status = response.status
            for name, value in response.headers:
                if name.lower() == b"retry-after":
                    tried.asked = rules.seconds_in(value.decode("latin-1"), datetime.now(UTC))
            read = 0
            async for chunk in response.aiter_stream():
                if (read := read + len(chunk)) > _MOST_READ:
                    return

    def _explain(self, error: BaseException) -> str:
        match error:
            case Problem():
                return f"{error.code}: {error.detail}"
            case TimeoutError() | httpcore.TimeoutException():
                return f"no answer in {self._seconds:g} s"
            case socket.gaierror():
                return f"the name does not resolve: {error.strerror}"
            case httpcore.ProtocolError():
                # Its text would quote what the other side sent.
                return "the answer was missing, or was not HTTP"
        what = "could not connect" if isinstance(error, httpcore.ConnectError) else "cut off"
        return f"{what}: {ascii(str(error) or type(error).__name__)[1:-1]:.200}"


@cache
def _trust() -> ssl.SSLContext:
    """The usual public authorities, or those in `SSL_CERT_FILE`."""
    return httpx.create_ssl_context()

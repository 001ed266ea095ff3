"""Runs services in this process until SIGINT or SIGTERM, then drains them.

Readiness turns false, and after `drain_seconds` the port closes. Requests in flight are answered
while the background work goes on, since they may be waiting for it. Then that is stopped too.
"""

import asyncio
import gc
import logging
import signal
import socket
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

import uvicorn

from counterfoil.common.bus.transport import Transport
from counterfoil.common.cancelling import rest, stray_cancellation_as_fault
from counterfoil.common.draining import drain
from counterfoil.common.errors import Problem
from counterfoil.common.http.protocol import Protocol
from counterfoil.common.service import Builder, Service
from counterfoil.common.settings import Settings

log = logging.getLogger(__name__)

# From the closing of the port: when `Prefer: wait` is answered with how things stand, and when
# any request that is left is answered 503.
_WAITS_SECONDS, _REQUESTS_SECONDS = 3, 10
# Enough to finish what is in hand and to leave the consumer groups.
_WORK_SECONDS = 10


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        self._stopping = asyncio.Event()
        super().__init__(config)

    @property
    def should_exit(self) -> bool:
        return self._stopping.is_set()

    @should_exit.setter
    def should_exit(self, stop: bool) -> None:
        if stop:
            self._stopping.set()

    async def main_loop(self) -> None:
        """uvicorn would wake ten times a second to see whether it should exit."""
        while not await self.on_tick(0):
            await rest(1, self._stopping)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Several servers may share the process, so `serve` handles signals for all."""
        yield


@asynccontextmanager
async def working(services: Sequence[Service], transport: Transport) -> AsyncIterator[None]:
    """Run the background work. If any of it crashes, so does the block: better than limping."""
    async with asyncio.TaskGroup() as group:
        work = [transport.run, *(task for service in services for task in service.tasks)]
        tasks = [group.create_task(_loudly(start)) for start in work]
        yield
        while left := [task for task in tasks if not task.done()]:
            for task in left:
                task.cancel()
            # A rollback on a lost connection turns a cancellation into a fault, which is survived.
            await asyncio.wait(left, timeout=_WORK_SECONDS)


async def _loudly(start: Callable[[], Awaitable[None]]) -> None:
    with stray_cancellation_as_fault():
        await start()


async def serve(plans: Sequence[tuple[Builder, Settings]], transport: Transport) -> None:
    async with AsyncExitStack() as stack:
        services = [
            await stack.enter_async_context(build(settings, transport)) for build, settings in plans
        ]
        sockets = [stack.enter_context(_listen(settings)) for _, settings in plans]
        lingering = max(settings.drain_seconds for _, settings in plans)
        servers = [http_server(service, lingering) for service in services]

        def stop() -> None:
            drain.begun = True
            asyncio.get_running_loop().call_later(lingering + _WAITS_SECONDS, drain.end_waits)
            for server in servers:
                server.should_exit = True

        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop)
        # A batch allocates tens of thousands of objects and no cycles. Collecting seldom, and
        # never the objects made at start-up, saves about a fifth of the time.
        gc.freeze()
        gc.set_threshold(200_000, 10, 10)
        async with working(services, transport):
            log.info("serving", extra={"ports": [settings.port for _, settings in plans]})
            await asyncio.gather(
                *(server.serve([sock]) for server, sock in zip(servers, sockets, strict=True))
            )


def _listen(settings: Settings) -> socket.socket:
    try:
        return socket.create_server((settings.host, settings.port))
    except OSError as error:
        raise Problem(
            "misconfigured",
            f"Cannot listen on {settings.host}:{settings.port}: {error.strerror}. "
            "Set COUNTERFOIL_HOST or COUNTERFOIL_PORT.",
        ) from None


def http_server(service: Service, lingering: int = 0) -> uvicorn.Server:
    return _Server(
        uvicorn.Config(
            service.api,
            interface="asgi3",
            http=Protocol,
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            # Longer than a load balancer's usual minute, so that it is the one to hang up.
            timeout_keep_alive=75,
            timeout_lame_duck=lingering,
            timeout_graceful_shutdown=_REQUESTS_SECONDS,
        )
    )

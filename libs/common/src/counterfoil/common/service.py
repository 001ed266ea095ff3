"""What a service is made of, and the parts that all of them get."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import Response

from counterfoil.common import restores
from counterfoil.common.auth import Verifier
from counterfoil.common.bus.inbox import Inbox
from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import FAULTS, Pool
from counterfoil.common.draining import drain
from counterfoil.common.errors import Problem
from counterfoil.common.http.api import Api
from counterfoil.common.http.operations import add_dead_letter_routes
from counterfoil.common.messages.asyncapi import asyncapi
from counterfoil.common.messages.topics import OWNERS
from counterfoil.common.settings import Settings
from counterfoil.common.telemetry import measuring
from counterfoil.common.telemetry.metrics import Gauges
from counterfoil.common.telemetry.status import Queues, Reading, Status

Reporter = TypeVar("Reporter", bound=Callable[[], Awaitable[Status]])

_PROBE_SECONDS = 2


@dataclass
class Readiness:
    """A service is ready when its database answers: it takes writes while Kafka is away."""

    messaging: bool


class Service:
    def __init__(self, name: str, summary: str, settings: Settings, transport: Transport) -> None:
        self.verifier = verifier = Verifier(settings)
        self.api = Api(name, summary, verifier)
        # Each runs for the life of the process.
        self.tasks: list[Callable[[], Coroutine[Any, Any, None]]] = [verifier.keep_keys_fresh]
        # Each raises if the service cannot work, and says whether its messages are flowing.
        self.probes: list[Callable[[], Awaitable[bool]]] = []
        self._read_status: Callable[[], Awaitable[Status]] | None = None
        self._transport = transport
        self._add_standard_routes()

    def consume(
        self, pool: Pool, inboxes: Sequence[Inbox], elsewhere: Sequence[Inbox] = ()
    ) -> None:
        """Other processes feed the inboxes `elsewhere`, but this one can replay to them."""
        for inbox in inboxes:
            self._transport.attach(inbox)
        add_dead_letter_routes(self.api, pool, [*inboxes, *elsewhere])

        async def probe() -> bool:
            await pool.execute("SELECT")
            return self._transport.connected

        self.probes.append(probe)

    def reports(self, scope: str | None = None) -> Callable[[Reporter], Reporter]:
        """What the function reads is served at /v1/<service>/status, and as gauges."""

        def register(read: Reporter) -> Reporter:
            @wraps(read)
            async def promptly() -> Status:
                async with asyncio.timeout(_PROBE_SECONDS):
                    return await read()

            self._read_status = promptly
            self.api.read(f"/v1/{self.api.service}/status", scope)(promptly)
            return read

        return register

    async def queues(self, pool: Pool) -> Queues:
        name = self.api.service
        outbox = await measuring.measure_outbox(pool) if name in OWNERS else None
        dead_letters = await measuring.count_dead_letters(pool)
        restored = await restores.open_since(pool)
        return Queues(name, self._transport.connected, dead_letters, outbox, restored)

    async def _readings(self) -> list[Reading]:
        if self._read_status is None:
            return []
        try:
            readings = list((await self._read_status()).readings())
        except FAULTS:  # the other metrics matter most while the database is down
            readings = []
        meaning, own = "Whether its gauges could be read.", {"service": self.api.service}
        return [Reading("status_up", meaning, bool(readings), own), *readings]

    def _add_standard_routes(self) -> None:
        @self.api.app.get("/health/live")
        async def live() -> dict[str, bool]:
            return {"live": True}

        @self.api.app.get("/health/ready")
        async def ready() -> Readiness:
            if drain.begun:
                raise Problem("unavailable", "this replica is stopping")
            async with asyncio.timeout(_PROBE_SECONDS):
                return Readiness(all([await probe() for probe in self.probes]))

        @self.api.app.get("/asyncapi.json")
        async def describe_messages() -> dict[str, Any]:
            return asyncapi()

        @self.api.read(
            "/metrics", f"{self.api.service}:read or metrics:read", response_class=Response
        )
        async def scrape_metrics() -> Response:
            gauges = Gauges(await self._readings())
            return Response(generate_latest() + gauges.text(), media_type=CONTENT_TYPE_LATEST)


# Each service's `app.build` is one of these.
Builder = Callable[[Settings, Transport], AbstractAsyncContextManager[Service]]

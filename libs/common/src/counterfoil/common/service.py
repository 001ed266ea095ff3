"""What a service is made of, and the parts that all of them get."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.responses import Response

from counterfoil.common.auth import Verifier
from counterfoil.common.bus import dead_letters
from counterfoil.common.bus.inbox import Inbox
from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import FAULTS, Pool
from counterfoil.common.http.api import Api
from counterfoil.common.http.operations import add_dead_letter_routes
from counterfoil.common.messages.asyncapi import asyncapi
from counterfoil.common.settings import Settings
from counterfoil.common.telemetry import metrics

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
        # Each brings some gauges up to date before a scrape.
        self.gauges: list[Callable[[], Awaitable[None]]] = []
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

        async def count_dead_letters() -> None:
            metrics.DEAD_LETTERS.labels(self.api.service).set(await dead_letters.count_parked(pool))

        self.probes.append(probe)
        self.gauges.append(count_dead_letters)

    def _add_standard_routes(self) -> None:
        @self.api.app.get("/health/live")
        async def live() -> dict[str, bool]:
            return {"live": True}

        @self.api.app.get("/health/ready")
        async def ready() -> Readiness:
            async with asyncio.timeout(_PROBE_SECONDS):
                return Readiness(all([await probe() for probe in self.probes]))

        @self.api.app.get("/asyncapi.json")
        async def describe_messages() -> dict[str, Any]:
            return asyncapi()

        @self.api.read("/metrics", response_class=Response)
        async def scrape_metrics() -> Response:
            # The other metrics matter most while the database is down.
            with suppress(*FAULTS):
                async with asyncio.timeout(_PROBE_SECONDS):
                    for update in self.gauges:
                        await update()
            return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)


# Each service's `app.build` is one of these.
Builder = Callable[[Settings, Transport], AbstractAsyncContextManager[Service]]

"""Wires one relay to each outbox named in `COUNTERFOIL_DATABASES`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from counterfoil.common.bus.transport import Transport
from counterfoil.common.errors import Problem
from counterfoil.common.service import Service
from counterfoil.common.settings import Settings, unset
from counterfoil.common.telemetry.statuses import RelayStatus
from counterfoil.outbox_relay.marking import Marks
from counterfoil.outbox_relay.relay import Relay


@asynccontextmanager
async def build(settings: Settings, transport: Transport) -> AsyncIterator[Service]:
    if not settings.databases:
        raise unset("DATABASES__LEDGER, and the like for each other outbox")
    service = Service("outbox-relay", "Publishes the services' outboxes.", settings, transport)
    marks = Marks(transport.publisher())
    relays = {
        owner: Relay(owner, dsn.get_secret_value(), transport.publisher(), marks)
        for owner, dsn in settings.databases.items()
    }

    def stalled() -> list[str]:
        return [owner for owner, relay in relays.items() if not relay.flowing]

    # Whoever may use the console may see its System page whole.
    @service.reports("outbox-relay:read or readmodel:read")
    async def get_status() -> RelayStatus:
        return RelayStatus(stalled(), await transport.lag())

    async def probe() -> bool:
        if stalled():
            raise Problem("unavailable", f"not relaying: {', '.join(stalled())}")
        return True

    service.tasks += [marks.run, *(relay.run for relay in relays.values())]
    service.probes.append(probe)
    yield service

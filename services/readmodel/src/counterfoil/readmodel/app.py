"""Wires the read model together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from prometheus_client import Gauge

from counterfoil.common.bus.inbox import Inbox
from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import open_pool, repeat
from counterfoil.common.messages import markers, topics
from counterfoil.common.migrating import migrate
from counterfoil.common.service import Service
from counterfoil.common.settings import Settings
from counterfoil.readmodel import freshness
from counterfoil.readmodel.book import routes as book_routes
from counterfoil.readmodel.console.app import console
from counterfoil.readmodel.projections.consumers import FOLLOWS, project
from counterfoil.readmodel.rebuilds import routes as rebuild_routes
from counterfoil.readmodel.rebuilds.store import remove_retired
from counterfoil.readmodel.trends import routes as trend_routes
from counterfoil.readmodel.trends.store import remove_old_slots

SHARED_TABLES = ("dead_letters",)

_LAG = Gauge("counterfoil_readmodel_lag_seconds", "How far behind the read model may be.")


@asynccontextmanager
async def build(settings: Settings, transport: Transport) -> AsyncIterator[Service]:
    service = Service("readmodel", "Balances and totals, a little late.", settings, transport)
    await migrate(settings.dsn(), "readmodel", *SHARED_TABLES)
    async with open_pool(settings.dsn(), "readmodel") as pool:

        async def has_heard_from_all() -> bool:
            return (await freshness.read(pool)).as_of is not None

        async def measure_lag() -> None:
            lag_ms = (await freshness.read(pool)).lag_ms
            _LAG.set(float("inf") if lag_ms is None else lag_ms / 1000)

        advance = partial(freshness.advance, pool, transport)
        inboxes = [
            Inbox(topics.READMODEL, pool, FOLLOWS, partial(project, pool)),
            Inbox(topics.FRESHNESS, pool, [markers.PROGRESS], advance),
        ]
        service.consume(pool, inboxes)
        book_routes.add_routes(service.api, pool, settings.reserve_ratio)
        trend_routes.add_routes(service.api, pool, settings.reserve_ratio)
        rebuild_routes.add_routes(service.api, pool)
        service.probes.append(has_heard_from_all)
        service.gauges.append(measure_lag)
        service.tasks.append(partial(repeat, 10, remove_retired, pool))
        service.tasks.append(partial(repeat, 600, remove_old_slots, pool))
        async with console(service, pool, settings):
            yield service

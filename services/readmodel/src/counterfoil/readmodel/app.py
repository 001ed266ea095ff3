"""Wires the read model together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from counterfoil.common.audit.reading import add_audit_route
from counterfoil.common.bus.inbox import Inbox
from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import open_pool, repeat, transaction
from counterfoil.common.messages import markers, topics
from counterfoil.common.migrating import migrate
from counterfoil.common.service import Service
from counterfoil.common.settings import Settings
from counterfoil.common.telemetry.statuses import ReadModelStatus
from counterfoil.readmodel import freshness, status
from counterfoil.readmodel.book import routes as book_routes
from counterfoil.readmodel.console.app import console
from counterfoil.readmodel.projections.consumers import FOLLOWS, project
from counterfoil.readmodel.rebuilds import routes as rebuild_routes
from counterfoil.readmodel.rebuilds.store import follow, remove_retired
from counterfoil.readmodel.trends import routes as trend_routes
from counterfoil.readmodel.trends.store import remove_old_slots

SHARED_TABLES = ("dead_letters", "audit", "restores")


@asynccontextmanager
async def build(settings: Settings, transport: Transport) -> AsyncIterator[Service]:
    service = Service("readmodel", "Balances and totals, a little late.", settings, transport)
    await migrate(settings.dsn(), "readmodel", *SHARED_TABLES)
    async with open_pool(settings.dsn(), "readmodel") as pool:
        naming = settings.naming
        async with transaction(pool) as tx:
            await follow(tx, naming.peers)

        async def has_heard_from_all() -> bool:
            return (await freshness.read(pool)).as_of is not None

        @service.reports()
        async def get_status() -> ReadModelStatus:
            return await status.read(pool, transport, await service.queues(pool), settings)

        advance = partial(freshness.advance, pool, transport)
        inboxes = [
            Inbox(topics.READMODEL, pool, FOLLOWS, partial(project, pool)),
            Inbox(topics.FRESHNESS, pool, [markers.PROGRESS], advance),
        ]
        service.consume(pool, inboxes)
        book_routes.add_routes(service.api, pool, settings)
        trend_routes.add_routes(service.api, pool, settings)
        add_audit_route(service.api, pool, [])
        rebuild_routes.add_routes(service.api, pool, naming.peers)
        service.probes.append(has_heard_from_all)
        service.tasks.append(partial(repeat, 10, remove_retired, pool))
        service.tasks.append(partial(repeat, 600, remove_old_slots, pool))
        async with console(service, pool, settings):
            yield service

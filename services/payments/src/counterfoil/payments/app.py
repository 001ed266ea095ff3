"""Wires the payments service together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from counterfoil.common.assets import open_assets
from counterfoil.common.bus.inbox import Inbox
from counterfoil.common.bus.sweeping import keep_sweeping
from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import open_pool
from counterfoil.common.http.operations import add_history_route
from counterfoil.common.messages import ledger, topics
from counterfoil.common.migrating import migrate
from counterfoil.common.service import Service
from counterfoil.common.settings import Settings
from counterfoil.payments.payments import routes, store
from counterfoil.payments.payments.rules import OWNER
from counterfoil.payments.payments.saga import COMMANDS, Saga

_FOLLOWS = (ledger.JOURNAL_POSTED, ledger.COMMAND_REFUSED, ledger.ASSET_REGISTERED)


@asynccontextmanager
async def build(settings: Settings, transport: Transport) -> AsyncIterator[Service]:
    service = Service("payments", "Payments between customers.", settings, transport)
    await migrate(settings.dsn(), "payments", "outbox", "dead_letters", "assets", "references")
    async with open_pool(settings.dsn(), "payments") as pool:
        saga = Saga(pool, await open_assets(pool), settings)
        # Before the payment routes, whose /v1/payments/{id} would hide /v1/payments/dead-letters.
        ours = {ledger.JOURNAL_POSTED: OWNER}
        service.consume(pool, [Inbox(topics.PAYMENTS, pool, _FOLLOWS, saga.advance, ours)])
        add_history_route(service.api, pool, [store.history])
        routes.add_routes(service.api, pool, saga)
        service.tasks.append(partial(keep_sweeping, pool, COMMANDS, saga.overdue))
        yield service

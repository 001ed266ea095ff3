"""Wires the customers service together."""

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
from counterfoil.customers.accounts import routes as account_routes
from counterfoil.customers.accounts import store as account_store
from counterfoil.customers.accounts.saga import COMMANDS, Saga
from counterfoil.customers.customers import routes as customer_routes
from counterfoil.customers.customers import store as customer_store
from counterfoil.customers.customers.register import Register

_FOLLOWS = (ledger.ACCOUNT_OPENED, ledger.REGISTRATION_REFUSED, ledger.ASSET_REGISTERED)


@asynccontextmanager
async def build(settings: Settings, transport: Transport) -> AsyncIterator[Service]:
    service = Service("customers", "Customers and their accounts.", settings, transport)
    await migrate(settings.dsn(), "customers", "outbox", "dead_letters", "assets", "references")
    async with open_pool(settings.dsn(), "customers") as pool:
        saga = Saga(pool, await open_assets(pool), settings)
        # Before /v1/customers/{id}, which would hide /v1/customers/dead-letters.
        service.consume(pool, [Inbox(topics.CUSTOMERS, pool, _FOLLOWS, saga.advance)])
        add_history_route(service.api, pool, [customer_store.history, account_store.history])
        customer_routes.add_routes(service.api, pool, Register(pool, settings))
        account_routes.add_routes(service.api, pool, saga)
        service.tasks.append(partial(keep_sweeping, pool, COMMANDS, saga.overdue))
        yield service

"""Wires the customers service together."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from counterfoil.common import restores
from counterfoil.common.assets import open_assets
from counterfoil.common.audit.reading import add_audit_route
from counterfoil.common.bus.inbox import Inbox, Message
from counterfoil.common.bus.sweeping import ask_again, sweep
from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import open_pool, repeat
from counterfoil.common.http.operations import add_history_route
from counterfoil.common.messages import ledger, payments, topics
from counterfoil.common.messages.envelope import MessageType
from counterfoil.common.migrating import migrate
from counterfoil.common.service import Service
from counterfoil.common.settings import Settings
from counterfoil.common.telemetry.statuses import CustomersStatus
from counterfoil.customers import deeds
from counterfoil.customers.accounts import routes as account_routes
from counterfoil.customers.accounts.numbers import AccountNumbers
from counterfoil.customers.accounts.saga import COMMANDS, Saga
from counterfoil.customers.accounts.store import ACCOUNTS
from counterfoil.customers.customers import routes as customer_routes
from counterfoil.customers.customers import store as customer_store
from counterfoil.customers.customers.register import Register
from counterfoil.customers.erasure import routes as erasure_routes
from counterfoil.customers.holders import consumers as holder_queries
from counterfoil.customers.holders import routes as holder_routes
from counterfoil.customers.loans import routes as loan_routes
from counterfoil.customers.loans.headroom import ReadModel
from counterfoil.customers.loans.saga import Lender
from counterfoil.customers.loans.store import LOANS
from counterfoil.customers.neighbours import open_http
from counterfoil.customers.restores.holding import look_back
from counterfoil.customers.tables import any_overdue

SHARED_TABLES = ("outbox", "dead_letters", "assets", "references", "audit", "restores")

_FOLLOWS: Sequence[MessageType[Any]] = (
    ledger.ACCOUNT_OPENED,
    ledger.REGISTRATION_REFUSED,
    ledger.ASSET_REGISTERED,
    payments.BY_STATUS["completed"],
    payments.BY_STATUS["failed"],
)


@asynccontextmanager
async def build(settings: Settings, transport: Transport) -> AsyncIterator[Service]:
    service = Service("customers", "Customers, their accounts and loans.", settings, transport)
    await migrate(settings.dsn(), "customers", *SHARED_TABLES)
    async with open_pool(settings.dsn(), "customers") as pool, open_http() as http:
        await restores.refuse_half_loaded(pool)
        assets, numbers = await open_assets(pool), AccountNumbers(pool, settings.reference_prefix)
        saga = Saga(pool, assets, numbers, settings)
        book = ReadModel(http, settings.readmodel_url or settings.urls.get("readmodel"))
        lender = Lender(pool, assets, numbers, book, settings)

        async def advance(messages: Sequence[Message]) -> None:
            await saga.advance(messages)
            await lender.advance(messages)

        @service.reports()
        async def get_status() -> CustomersStatus:
            return CustomersStatus(await service.queues(pool))

        # Before /v1/customers/{id}, which would hide /v1/customers/dead-letters.
        service.consume(
            pool, [Inbox(topics.CUSTOMERS, pool, _FOLLOWS, advance), holder_queries.inbox(pool)]
        )
        histories = [customer_store.history, ACCOUNTS.history, LOANS.history]
        add_audit_route(service.api, pool, deeds.SOURCES)
        add_history_route(service.api, pool, histories)
        holder_routes.add_routes(service.api, pool, settings)
        customer_routes.add_routes(service.api, pool, Register(pool, settings))
        account_routes.add_routes(service.api, pool, saga)
        erasure_routes.add_routes(service.api, pool, http, settings.urls.get("ledger"))
        loan_routes.add_routes(service.api, pool, lender)
        sweeps = [partial(sweep, COMMANDS, each.overdue) for each in (saga, lender)]
        service.tasks.append(partial(repeat, 1, partial(ask_again, any_overdue, sweeps), pool))
        service.tasks.append(partial(look_back, pool, transport))
        yield service

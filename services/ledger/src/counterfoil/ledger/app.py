"""Wires the ledger together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from counterfoil.common.assets import open_assets
from counterfoil.common.bus.inbox import Inbox
from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import open_pool
from counterfoil.common.http.operations import add_history_route
from counterfoil.common.messages import commands, topics
from counterfoil.common.migrating import migrate
from counterfoil.common.service import Service
from counterfoil.common.settings import Settings
from counterfoil.ledger.accounts import routes as account_routes
from counterfoil.ledger.accounts import store as account_store
from counterfoil.ledger.accounts.writer import AccountWriter
from counterfoil.ledger.assets import routes as asset_routes
from counterfoil.ledger.assets import store as asset_store
from counterfoil.ledger.books import open_books
from counterfoil.ledger.consumers import Commands
from counterfoil.ledger.journals import reading
from counterfoil.ledger.journals import routes as journal_routes
from counterfoil.ledger.journals.writer import JournalWriter


@asynccontextmanager
async def build(settings: Settings, transport: Transport) -> AsyncIterator[Service]:
    service = Service("ledger", "Assets, accounts and journals.", settings, transport)
    await migrate(settings.dsn(), "ledger", "outbox", "dead_letters", "assets")
    async with open_pool(settings.dsn(), "ledger") as pool:
        books = await open_books(pool, settings.region)
        assets = await open_assets(pool)
        accounts = AccountWriter(pool, assets)
        journals = JournalWriter(pool, assets, books.region)

        journal_routes.add_routes(service.api, pool, journals)
        account_routes.add_routes(service.api, pool, accounts)
        asset_routes.add_routes(service.api, pool)
        add_history_route(
            service.api, pool, [asset_store.history, account_store.history, reading.history]
        )
        handler = Commands(pool, books, accounts, journals).handle
        service.consume(pool, [Inbox(topics.LEDGER, pool, commands.ALL, handler)])
        yield service

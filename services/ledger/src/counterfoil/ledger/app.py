"""Wires the ledger together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from zoneinfo import ZoneInfo

from counterfoil.common import restores
from counterfoil.common.assets import open_assets
from counterfoil.common.audit.reading import add_audit_route
from counterfoil.common.bus.inbox import Inbox
from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import open_pool, repeat, surviving
from counterfoil.common.http.operations import add_history_route
from counterfoil.common.messages import commands, operations, topics
from counterfoil.common.migrating import migrate
from counterfoil.common.service import Service
from counterfoil.common.settings import Settings
from counterfoil.common.telemetry.statuses import LedgerStatus
from counterfoil.ledger import deeds, status
from counterfoil.ledger.accounts import availability, joint_closing, system
from counterfoil.ledger.accounts import routes as account_routes
from counterfoil.ledger.accounts import store as account_store
from counterfoil.ledger.accounts.writer import AccountWriter
from counterfoil.ledger.assets import routes as asset_routes
from counterfoil.ledger.assets import store as asset_store
from counterfoil.ledger.books import open_books
from counterfoil.ledger.consumers import Commands
from counterfoil.ledger.days import routes as day_routes
from counterfoil.ledger.days.runner import Runner
from counterfoil.ledger.history import routes as history_routes
from counterfoil.ledger.history.reader import Reader
from counterfoil.ledger.holds import routes as hold_routes
from counterfoil.ledger.interest import routes as interest_routes
from counterfoil.ledger.interest.accruing import Interest
from counterfoil.ledger.journals import routes as journal_routes
from counterfoil.ledger.operations import routes as operation_routes
from counterfoil.ledger.operations import transit
from counterfoil.ledger.periods import routes as period_routes
from counterfoil.ledger.proof import routes as proof_routes
from counterfoil.ledger.proof.sealing import Sealer
from counterfoil.ledger.proposals import routes as proposal_routes
from counterfoil.ledger.proposals.desk import Desk
from counterfoil.ledger.proposals.recovery import publish_earlier
from counterfoil.ledger.reports import routes as report_routes
from counterfoil.ledger.reports.reader import Reports
from counterfoil.ledger.restores import epochs
from counterfoil.ledger.upkeep import Upkeep
from counterfoil.ledger.writing import reading
from counterfoil.ledger.writing import routes as outcome_routes
from counterfoil.ledger.writing.door import Door
from counterfoil.ledger.writing.writer import Writer

SHARED_TABLES = ("outbox", "dead_letters", "assets", "leases", "audit", "restores")

EXPIRY_SECONDS, SEAL_SECONDS = 1, 2
APPROVED_SECONDS = 2
REOPEN_SECONDS, NOTICE_SECONDS = 10, 2


@asynccontextmanager
async def build(settings: Settings, transport: Transport) -> AsyncIterator[Service]:
    service = Service(
        "ledger", "Accounts, journals, holds, days and interest.", settings, transport
    )
    await migrate(settings.dsn(), "ledger", *SHARED_TABLES)
    # Reads have their own connections, so that slow searches cannot keep writes waiting.
    async with (
        open_pool(settings.dsn(), "ledger") as pool,
        open_pool(settings.dsn(), "ledger") as writing,
    ):
        await restores.refuse_half_loaded(pool)
        books = await open_books(pool, settings)
        assets = await open_assets(writing)
        upkeep = Upkeep(pool)
        accounts = AccountWriter(writing, assets, settings)
        writer = Writer(writing, assets, books.region, upkeep.note)
        interest = Interest(pool, accounts, writer)
        with surviving("reopening system accounts"):
            await system.reopen(writer, pool)
        await availability.publish(pool)
        runner = Runner(pool, settings, interest)
        api, door, reader = (
            service.api,
            Door(writer),
            Reader(pool, upkeep.want_snapshots, ZoneInfo(settings.time_zone)),
        )

        @service.reports()
        async def get_status() -> LedgerStatus:
            return await status.read(pool, settings, await service.queues(pool))

        journal_routes.add_routes(api, pool, door)
        hold_routes.add_routes(api, pool, door)
        account_routes.add_routes(api, pool, accounts, door, reader)
        joint_closing.add_routes(api, writer)
        operation_routes.add_routes(api, pool)
        history_routes.add_routes(api, pool, reader)
        outcome_routes.add_routes(api, pool, door)
        asset_routes.add_routes(api, pool)
        proof_routes.add_routes(api, pool)
        day_routes.add_routes(api, pool, settings, runner)
        interest_routes.add_routes(api, pool)
        report_routes.add_routes(api, Reports(pool))
        period_routes.add_routes(api, pool)
        proposal_routes.add_routes(api, pool, desk := Desk(pool, writer))
        add_audit_route(api, pool, deeds.SOURCES)
        histories = asset_store.history, account_store.history, reading.history
        add_history_route(api, pool, [*histories, availability.history])
        handler = Commands(writing, books, accounts, writer, desk).handle
        types = [*commands.ALL, *operations.COMMANDS]
        service.consume(writing, [Inbox(topics.LEDGER, writing, types, handler)])
        service.tasks += [
            partial(epochs.look_back, pool, transport, books.region),
            runner.run,
            upkeep.run,
            partial(repeat, APPROVED_SECONDS, desk.resume, pool),
            partial(publish_earlier, pool),
            partial(repeat, EXPIRY_SECONDS, writer.expire_holds, writing),
            partial(repeat, REOPEN_SECONDS, partial(system.reopen, writer), pool),
            partial(repeat, NOTICE_SECONDS, availability.publish, pool),
            partial(repeat, transit.FOLD_SECONDS, transit.fold, pool),
            partial(repeat, SEAL_SECONDS, Sealer().take_turn, pool),
        ]
        yield service

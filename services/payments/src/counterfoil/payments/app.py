"""Wires the payments service together. Every process serves every route; parts divide the rest."""

from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from counterfoil.common import restores
from counterfoil.common.assets import open_assets
from counterfoil.common.audit.reading import add_audit_route
from counterfoil.common.bus.sweeping import ask_again, sweep
from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import open_pool, repeat
from counterfoil.common.errors import Problem
from counterfoil.common.http.operations import add_history_route
from counterfoil.common.migrating import migrate
from counterfoil.common.service import Service
from counterfoil.common.settings import Settings
from counterfoil.common.telemetry.statuses import PaymentsStatus
from counterfoil.payments import deeds, status
from counterfoil.payments.consumers import LedgerEvents
from counterfoil.payments.crossings.consumers import Crossings
from counterfoil.payments.payers.service import PayerNames
from counterfoil.payments.payments import routes, store, trail
from counterfoil.payments.payments.intake import Intake
from counterfoil.payments.payments.operating import Operations
from counterfoil.payments.payments.saga import Saga, history
from counterfoil.payments.payments.work import COMMANDS
from counterfoil.payments.quotes import fee_accounts
from counterfoil.payments.quotes import routes as quote_routes
from counterfoil.payments.quotes.desk import Desk
from counterfoil.payments.rails import hosting
from counterfoil.payments.rails.dispatching import Dispatcher
from counterfoil.payments.rails.hosting import Host
from counterfoil.payments.rails.model import Rail
from counterfoil.payments.rails.news import News
from counterfoil.payments.rails.watchdog import Watchdog
from counterfoil.payments.reconciliation import app as reconciliation
from counterfoil.payments.reconciliation.corrections import Corrections
from counterfoil.payments.restores.holding import look_back
from counterfoil.payments.webhooks import app as webhooks

SHARED_TABLES = ("outbox", "dead_letters", "assets", "references", "leases", "audit", "restores")

PARTS = ("core", "webhooks", "reconciliation", *hosting.NAMES)

_SUMMARY = "Payments, quotes, rails, webhooks and reconciliation."
_SWEEP_SECONDS, _ERASE_SECONDS = 1, 600


@asynccontextmanager
async def build(settings: Settings, transport: Transport) -> AsyncIterator[Service]:
    _check_names("PARTS", settings.parts or ())
    _check_names("RAILS", settings.rails)
    service = Service("payments", _SUMMARY, settings, transport)
    await migrate(settings.dsn(), "payments", *SHARED_TABLES)
    async with open_pool(settings.dsn(), "payments") as pool, AsyncExitStack() as resources:
        await restores.refuse_half_loaded(pool)
        api, assets, saga = service.api, await open_assets(pool), Saga(pool, settings)
        rails: dict[str, Rail] = {}
        intake = Intake(pool, assets, saga, rails, settings)
        desk = Desk(pool, assets, settings, rails)
        hosts = {
            name: Host(
                name, settings, pool, api, assets, saga, intake, News(name, assets, saga), resources
            )
            for name in PARTS
        }
        corrections = Corrections(pool, settings.region)
        hosts["core"].inboxes.append(LedgerEvents(pool, assets, saga, desk, corrections).inbox())
        hosts["core"].inboxes.append(PayerNames(pool, saga).inbox())
        if settings.naming.peers:
            hosts["core"].inboxes.append(Crossings(pool, assets, saga).inbox(settings.region))
        sweeps = (partial(sweep, COMMANDS, desk.overdue), saga.sweep)
        watchdog = Watchdog(saga, settings.rail_deadline_seconds)
        park_overdue = partial(watchdog.park_overdue, list(hosting.NAMES))
        hosts["core"].tasks += [
            corrections.run,
            partial(repeat, watchdog.check_interval, park_overdue, pool),
            partial(look_back, pool, transport),
            partial(repeat, _SWEEP_SECONDS, partial(ask_again, store.any_due, sweeps), pool),
            partial(
                repeat, _ERASE_SECONDS, partial(trail.erase, days=settings.retention_days), pool
            ),
        ]
        await webhooks.attach(hosts["webhooks"])
        await reconciliation.attach(hosts["reconciliation"])
        for name in hosting.NAMES:
            if rail := await hosting.attach(host := hosts[name]):
                rails[name] = rail
                host.tasks.append(Dispatcher(name, rail, pool, saga, host.news).run)
                beat = partial(watchdog.beat, name)
                host.tasks.append(partial(repeat, watchdog.heartbeat_interval, beat, pool))
        _run_parts(service, hosts.values(), PARTS if settings.parts is None else settings.parts)

        @service.reports()
        async def get_status() -> PaymentsStatus:
            return await status.read(pool, await service.queues(pool))

        # After the dead letters' and the status routes, which /v1/payments/{id} would hide.
        add_audit_route(api, pool, deeds.SOURCES)
        add_history_route(api, pool, [history])
        routes.add_routes(api, pool, saga, intake)
        routes.add_operator_routes(api, Operations(pool, saga, intake))
        quote_routes.add_routes(api, pool, assets, desk, settings.region)
        await fee_accounts.announce_all(pool, settings.region)
        yield service


def _run_parts(service: Service, hosts: Collection[Host], parts: Collection[str]) -> None:
    here = [host for host in hosts if host.name in parts]
    service.tasks += [task for host in here for task in host.tasks]
    service.consume(
        next(iter(hosts)).pool,
        [inbox for host in here for inbox in host.inboxes],
        [inbox for host in hosts if host.name not in parts for inbox in host.inboxes],
    )


def _check_names(variable: str, names: Collection[str]) -> None:
    if unknown := sorted(set(names) - set(PARTS)):
        detail = f"COUNTERFOIL_{variable} names {', '.join(unknown)}; there are {', '.join(PARTS)}"
        raise Problem("misconfigured", detail)

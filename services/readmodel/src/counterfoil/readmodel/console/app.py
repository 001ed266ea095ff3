"""Wires the console's pages together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from counterfoil.common.database import Pool
from counterfoil.common.service import Service
from counterfoil.common.settings import Settings
from counterfoil.readmodel.console.accounts import pages as accounts
from counterfoil.readmodel.console.approvals import pages as approvals
from counterfoil.readmodel.console.audit import pages as audit
from counterfoil.readmodel.console.customers import pages as customers
from counterfoil.readmodel.console.dead_letters import pages as dead_letters
from counterfoil.readmodel.console.files import pages as files
from counterfoil.readmodel.console.journals import pages as journals
from counterfoil.readmodel.console.overview import pages as overview
from counterfoil.readmodel.console.owners import open_owners
from counterfoil.readmodel.console.parked import pages as parked
from counterfoil.readmodel.console.payments import pages as payments
from counterfoil.readmodel.console.reconciliation import pages as reconciliation
from counterfoil.readmodel.console.reference import pages as reference
from counterfoil.readmodel.console.reports import pages as reports
from counterfoil.readmodel.console.search import pages as search
from counterfoil.readmodel.console.signin import pages as signin
from counterfoil.readmodel.console.signin.app import open_sessions
from counterfoil.readmodel.console.site import Site
from counterfoil.readmodel.console.system import pages as system


@asynccontextmanager
async def console(service: Service, pool: Pool, settings: Settings) -> AsyncIterator[None]:
    async with (
        open_owners(service.api, settings.urls) as owners,
        open_sessions(pool, service.verifier, settings) as sessions,
    ):
        site = Site(service.api, sessions, owners, settings)
        signin.add_pages(site, sessions)
        parked.add_pages(site)
        dead_letters.add_pages(site)
        approvals.add_pages(site)
        reconciliation.add_pages(site)
        reports.add_pages(site)
        overview.add_pages(site)
        search.add_pages(site)
        customers.add_pages(site)
        accounts.add_pages(site)
        journals.add_pages(site)
        payments.add_pages(site)
        files.add_pages(site)
        system.add_pages(site)
        audit.add_pages(site)
        reference.add_pages(site, owners)
        yield

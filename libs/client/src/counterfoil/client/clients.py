"""The two clients. They take the same arguments and have the same methods."""

from collections.abc import Mapping
from typing import Self

import httpx

from counterfoil.client.retries import Retries
from counterfoil.client.routes.accounts import Accounts, AsyncAccounts
from counterfoil.client.routes.admin import Admin, AsyncAdmin
from counterfoil.client.routes.assets import Assets, AsyncAssets
from counterfoil.client.routes.audit import AsyncAudit, Audit
from counterfoil.client.routes.bank_statements import AsyncBankStatements, BankStatements
from counterfoil.client.routes.close import AsyncPeriods, AsyncProposals, Periods, Proposals
from counterfoil.client.routes.customers import AsyncCustomers, Customers
from counterfoil.client.routes.days import AsyncDays, AsyncProducts, Days, Products
from counterfoil.client.routes.files import AsyncFiles, Files
from counterfoil.client.routes.holds import AsyncHolds, Holds
from counterfoil.client.routes.journals import AsyncJournals, Journals
from counterfoil.client.routes.loans import AsyncLoans, Loans
from counterfoil.client.routes.outcomes import AsyncOutcomes, Outcomes
from counterfoil.client.routes.payments import AsyncPayments, Payments
from counterfoil.client.routes.quotes import AsyncQuotes, Quotes
from counterfoil.client.routes.readmodel import AsyncReadModel, ReadModel
from counterfoil.client.routes.reconciliation import (
    AsyncBreaks,
    AsyncReconciliations,
    Breaks,
    Reconciliations,
)
from counterfoil.client.routes.reports import AsyncReports, Reports
from counterfoil.client.routes.seals import AsyncSeals, Seals
from counterfoil.client.routes.statements import AsyncStatements, Statements
from counterfoil.client.routes.system import AsyncSystem, System
from counterfoil.client.routes.terms import AsyncCorridors, AsyncRates, Corridors, Rates
from counterfoil.client.routes.webhooks import AsyncWebhooks, Webhooks
from counterfoil.client.session import Session, Token
from counterfoil.client.wire import AsyncWire, BlockingWire

_USUAL = Retries()


class AsyncClient:
    """For asyncio.

    `urls` is one address that fronts every service, or an address for each by name. `token` is a
    bearer token, `ClientCredentials`, or a function that is asked for a token before each attempt.
    Give `http` to choose TLS, proxies or pool sizes; it is closed with the client.
    """

    def __init__(
        self,
        urls: str | Mapping[str, str],
        token: Token,
        *,
        timeout: float = 30,
        retries: Retries = _USUAL,
        http: httpx.AsyncClient | None = None,
    ) -> None:
        self._http = http or httpx.AsyncClient()
        session = Session(AsyncWire(self._http), urls, token, timeout, retries)
        self.accounts = AsyncAccounts(session)
        self.admin = AsyncAdmin(session)
        self.assets = AsyncAssets(session)
        self.audit = AsyncAudit(session)
        self.bank_statements = AsyncBankStatements(session)
        self.breaks = AsyncBreaks(session)
        self.corridors = AsyncCorridors(session)
        self.customers = AsyncCustomers(session)
        self.days = AsyncDays(session)
        self.files = AsyncFiles(session)
        self.holds = AsyncHolds(session)
        self.journals = AsyncJournals(session)
        self.loans = AsyncLoans(session)
        self.outcomes = AsyncOutcomes(session)
        self.payments = AsyncPayments(session)
        self.periods = AsyncPeriods(session)
        self.products = AsyncProducts(session)
        self.proposals = AsyncProposals(session)
        self.quotes = AsyncQuotes(session)
        self.rates = AsyncRates(session)
        self.readmodel = AsyncReadModel(session)
        self.reconciliations = AsyncReconciliations(session)
        self.reports = AsyncReports(session)
        self.seals = AsyncSeals(session)
        self.statements = AsyncStatements(session)
        self.system = AsyncSystem(session)
        self.webhooks = AsyncWebhooks(session)

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()


class Client:
    """For plain scripts and threaded servers. Threads may share one.

    `urls` is one address that fronts every service, or an address for each by name. `token` is a
    bearer token, `ClientCredentials`, or a function that is asked for a token before each attempt.
    Give `http` to choose TLS, proxies or pool sizes; it is closed with the client.
    """

    def __init__(
        self,
        urls: str | Mapping[str, str],
        token: Token,
        *,
        timeout: float = 30,
        retries: Retries = _USUAL,
        http: httpx.Client | None = None,
    ) -> None:
        self._http = http or httpx.Client()
        session = Session(BlockingWire(self._http), urls, token, timeout, retries)
        self.accounts = Accounts(AsyncAccounts(session))
        self.admin = Admin(AsyncAdmin(session))
        self.assets = Assets(AsyncAssets(session))
        self.audit = Audit(AsyncAudit(session))
        self.bank_statements = BankStatements(AsyncBankStatements(session))
        self.breaks = Breaks(AsyncBreaks(session))
        self.corridors = Corridors(AsyncCorridors(session))
        self.customers = Customers(AsyncCustomers(session))
        self.days = Days(AsyncDays(session))
        self.files = Files(AsyncFiles(session))
        self.holds = Holds(AsyncHolds(session))
        self.journals = Journals(AsyncJournals(session))
        self.loans = Loans(AsyncLoans(session))
        self.outcomes = Outcomes(AsyncOutcomes(session))
        self.payments = Payments(AsyncPayments(session))
        self.periods = Periods(AsyncPeriods(session))
        self.products = Products(AsyncProducts(session))
        self.proposals = Proposals(AsyncProposals(session))
        self.quotes = Quotes(AsyncQuotes(session))
        self.rates = Rates(AsyncRates(session))
        self.readmodel = ReadModel(AsyncReadModel(session))
        self.reconciliations = Reconciliations(AsyncReconciliations(session))
        self.reports = Reports(AsyncReports(session))
        self.seals = Seals(AsyncSeals(session))
        self.statements = Statements(AsyncStatements(session))
        self.system = System(AsyncSystem(session))
        self.webhooks = Webhooks(AsyncWebhooks(session))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

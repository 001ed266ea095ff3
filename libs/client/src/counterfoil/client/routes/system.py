from counterfoil.client.blocking import Twin, blocking
from counterfoil.client.session import Request, Session
from counterfoil.common.telemetry.statuses import (
    CustomersStatus,
    LedgerStatus,
    PaymentsStatus,
    ReadModelStatus,
    RelayStatus,
)


class AsyncSystem:
    """How each service is doing. One whose database is away raises `Unavailable`."""

    def __init__(self, session: Session) -> None:
        self._session = session

    async def ledger(self) -> LedgerStatus:
        return await self._session.get("ledger", "/v1/ledger/status", LedgerStatus)

    async def payments(self) -> PaymentsStatus:
        return await self._session.get("payments", "/v1/payments/status", PaymentsStatus)

    async def customers(self) -> CustomersStatus:
        return await self._session.get("customers", "/v1/customers/status", CustomersStatus)

    async def readmodel(self) -> ReadModelStatus:
        return await self._session.get("readmodel", "/v1/readmodel/status", ReadModelStatus)

    async def relay(self) -> RelayStatus:
        """It needs an address for "outbox-relay"."""
        request = Request("outbox-relay", "GET", "/v1/outbox-relay/status")
        return await self._session.call(request, RelayStatus)


class System(Twin):
    ledger = blocking(AsyncSystem.ledger)
    payments = blocking(AsyncSystem.payments)
    customers = blocking(AsyncSystem.customers)
    readmodel = blocking(AsyncSystem.readmodel)
    relay = blocking(AsyncSystem.relay)

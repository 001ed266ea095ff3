"""Creates and amends customers. Each change commits with its event."""

from counterfoil.common.database import Pool, transaction
from counterfoil.common.ids import fingerprint, id_conflict
from counterfoil.common.references import Allocator, reference
from counterfoil.common.settings import Settings
from counterfoil.customers.customers import rules, store
from counterfoil.customers.customers.model import Amendment, Customer, CustomerRequest


class Register:
    def __init__(self, pool: Pool, settings: Settings) -> None:
        self._pool = pool
        self._region = settings.region
        self._prefix = settings.reference_prefix
        self._references = Allocator(pool, "customer")

    async def create(
        self, id: str, request: CustomerRequest, actor: str, traceparent: str
    ) -> tuple[Customer, bool]:
        """The customer, and whether this request made them."""
        meaning = fingerprint("customer", id, request.name, request.email)
        (number,) = await self._references.take(1)
        label = reference("cust", self._prefix, number)
        async with transaction(self._pool) as tx:
            if customer := await store.insert(tx, id, request, meaning, label, self._region):
                await store.record_change(tx, customer, actor, traceparent)
                return customer, True
            if customer := await store.find_made_from(tx, id, meaning):
                return customer, False
            await store.require_unerased(tx, id)
        raise id_conflict(id)

    async def amend(
        self, id: str, amendment: Amendment, actor: str, traceparent: str
    ) -> Customer | None:
        async with transaction(self._pool) as tx:
            customer = await store.lock(tx, id)
            amended = rules.amend(customer, amendment) if customer else None
            if amended:
                await store.update(tx, amended)
                await store.record_change(tx, amended, actor, traceparent)
        return amended or customer

"""Creates and amends customers. Each change commits with its event."""

from counterfoil.common.batching import Batcher
from counterfoil.common.database import Pool, transaction
from counterfoil.common.ids import fingerprint, id_conflict
from counterfoil.common.references import Allocator, reference
from counterfoil.common.settings import Settings
from counterfoil.customers.customers import rules, store
from counterfoil.customers.customers.model import Amendment, Applicant, Customer, CustomerRequest


class Register:
    def __init__(self, pool: Pool, settings: Settings) -> None:
        self._pool = pool
        self._region = settings.region
        self._prefix = settings.reference_prefix
        self._references = Allocator(pool, "customer")
        self._batcher = Batcher("customers", self._write)

    async def create(
        self, id: str, request: CustomerRequest, actor: str, traceparent: str
    ) -> tuple[Customer, bool]:
        """The customer, and whether this request made them."""
        meaning = fingerprint("customer", id, request.name, request.email)
        applicant = Applicant(id, meaning, request.name, request.email, actor, traceparent)
        (customer,) = await self._batcher.submit([applicant])
        if customer:
            return customer, True
        async with transaction(self._pool) as tx:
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
                await store.record_changes(tx, (amended, actor, traceparent))
        return amended or customer

    async def _write(self, applicants: list[Applicant]) -> list[Customer | None]:
        """None for each whose id is taken."""
        self._batcher.release_answers()
        numbers = await self._references.take(len(applicants))
        labels = [reference("cust", self._prefix, number) for number in numbers]
        async with transaction(self._pool) as tx:
            made = await store.insert(tx, labels, applicants, self._region)
            results = [made.get(label) for label in labels]
            if made:
                pairs = zip(results, applicants, strict=True)
                await store.record_changes(
                    tx, *((c, a.actor, a.traceparent) for c, a in pairs if c)
                )
        return results

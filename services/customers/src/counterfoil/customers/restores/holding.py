"""What is made safe at once: no reference or account number may be given out a second time."""

from uuid import uuid4

from counterfoil.common import references, restores
from counterfoil.common.bus.transport import Transport
from counterfoil.common.database import Connection, Pool, transaction
from counterfoil.common.messages import customers, topics
from counterfoil.common.messages.envelope import Record
from counterfoil.customers.customers import store

_CUSTOMERS_A_SECOND = 10_000
# A sort code has only 90 million, so these leap by one a second, and by no more than this.
_MOST_ACCOUNT_NUMBERS = 900_000


async def begin(tx: Connection, cause: restores.Cause) -> None:
    await restores.begin(tx, str(uuid4()), cause)
    away = await references.seconds_since(tx, "SELECT max(created_at) FROM customer")
    await references.leap(tx, "customer", away * _CUSTOMERS_A_SECOND)
    await references.leap(tx, "account number", min(away, _MOST_ACCOUNT_NUMBERS))


async def look_back(pool: Pool, transport: Transport) -> None:
    async def check(records: list[Record]) -> None:
        types = customers.CUSTOMER_CREATED, customers.CUSTOMER_AMENDED
        ours = list(restores.decoded(records, types))
        known = await store.find_many(pool, [event.id for event in ours])
        for event in ours:
            if event.id not in known or known[event.id].version < event.version:
                async with transaction(pool) as tx:
                    await begin(tx, "noticed")
                restores.say_noticed("customers", event.reference)
                return

    first = "SELECT min(created_at) FROM customer"
    await restores.look_back(pool, transport, topics.events("customers"), first, check)

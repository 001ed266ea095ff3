"""Webhook endpoints, as an operator sees them."""

from contextlib import asynccontextmanager

from counterfoil.common.bus import outbox
from counterfoil.common.database import connected
from support.basics import eventually, every_item, new_id, ok
from support.in_process import in_process

ACCEPTED = "counterfoil.payments.payment_accepted.v1"
COMPLETED = "counterfoil.payments.payment_completed.v1"


class Hooks:
    def __init__(self, services):
        self.services, self.http, self.database = services, services.payments, services.database

    async def create(self, url, **more):
        return ok(await self.http.post("/v1/webhooks", json={"id": new_id(), "url": url, **more}))

    async def do(self, endpoint, verb, **body):
        return ok(await self.http.post(f"/v1/webhooks/{endpoint['id']}/{verb}", json=body))

    async def log(self, endpoint, **query):
        return await every_item(self.http, f"/v1/webhooks/{endpoint['id']}/deliveries", **query)

    async def settled(self, endpoint, status, count=1):
        async def check():
            log = await self.log(endpoint, status=status)
            return log if len(log) == count else None

        return await eventually(check, 20)

    async def emit(self, count=1):
        async with connected(self.database.dsn("payments"), "payments") as connection:
            return await emit(connection, count)


async def emit(connection, count=1):
    """Write events as the saga does, and give their ids."""
    events = [(new_id(), COMPLETED, new_id(), "", b"{}") for _ in range(count)]
    await outbox.write(connection, "payments.events", events)
    return [event[0] for event in events]


@asynccontextmanager
async def running(database, *others, sandbox=True, **options):
    rails = {"webhooks": {"pauses": [0.05, 0.05]} | options}
    async with in_process(database, "payments", *others, sandbox=sandbox, rails=rails) as services:
        yield Hooks(services)


def statuses(delivery):
    return [attempt["status"] for attempt in delivery["attempts"]]

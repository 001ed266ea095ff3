"""A bank of two regions inside the test, each on its own database, with a stand-in for Kafka."""

from collections import deque
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from counterfoil.cli.settings import Peer
from counterfoil.cli.stack.services import EVERY
from counterfoil.cli.verify.audit import verify
from counterfoil.common.bus import regional
from counterfoil.common.bus.direct import DirectTransport
from counterfoil.common.messages.topics import region_of
from support.books import Books
from support.in_process import InProcess
from support.listening import listening
from support.paying import Paying

REGIONS = {
    "eu": {"prefix": "EU", "sort_code": "990001"},
    "us": {"prefix": "US", "sort_code": "990002"},
}
# Mina and Omar have the same account number, each in their own region.
MINA, OMAR = "liability.customer.EU70000001.EUR", "liability.customer.US70000001.EUR"


class Link(DirectTransport):
    """One region's transport. What it sends the other can be held back, and is all recorded."""

    def __init__(self, naming):
        super().__init__()
        self.naming, self.other = naming, None
        self.holding, self.held, self.crossings = False, deque(), []

    def attach(self, inbox):
        super().attach(regional.receiving(inbox, self.naming))

    def publisher(self):
        return regional.publishing(self, self.naming)

    async def publish(self, records):
        assert {region_of(record.topic)[0] for record in records} == {self.naming.region}
        self.crossings += [record for record in records if ".crossings." in record.topic]
        await super().publish(records)
        if self.holding:
            self.held.append(records)
        else:
            await self.send(records)

    async def send(self, records):
        await DirectTransport.publish(self.other, records)

    async def release(self):
        while self.held:
            await self.send(self.held.popleft())
        self.holding = False


@asynccontextmanager
async def two_regions(servers, **settings):
    """Each has a float and a customer, Mina in eu and Omar in us, with 100.00."""
    async with AsyncExitStack() as stack:
        databases = [await stack.enter_async_context(servers.new_database()) for _ in REGIONS]
        eu, us = banks = [InProcess(database, stack) for database in databases]
        for bank, region in zip(banks, REGIONS, strict=True):
            bank.own = {"region": region, "regions": REGIONS, **settings}
            bank.transport = Link(bank.database.settings("ledger", **bank.own).naming)
        eu.transport.other, us.transport.other = us.transport, eu.transport
        eu.peer, us.peer = us, eu
        for bank in banks:
            await bank.start("ledger", "payments", "readmodel", **bank.own)
            url = await stack.enter_async_context(listening(bank.apis["readmodel"]))
            await bank.start("customers", **bank.own, readmodel_url=url)
        for bank, account in zip(banks, (MINA, OMAR), strict=True):
            await bank.start("outbox-relay", **bank.own)
            bank.books, bank.paying = Books(bank.ledger), Paying(bank)
            await bank.books.open("float", account)
            await bank.books.fund(account, "100")
        yield eu, us


async def audit(bank, wait=30, **more):
    """What `counterfoil verify` finds from this region."""
    theirs = Peer(databases={name: bank.peer.database.dsn(name) for name in EVERY})
    target = replace(bank.database.target(), peers={bank.peer.own["region"]: theirs})
    return (await verify(target, wait, **more)).first_faults

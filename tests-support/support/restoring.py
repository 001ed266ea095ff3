"""Services that stop and start around a restore, which the simulated bank and the events outlast.

The events are kept in a list here. tests-e2e/test_backup.py reads them back from Kafka itself.
"""

from contextlib import asynccontextmanager
from datetime import date, timedelta

import httpx

from counterfoil.cli.backups import archive, dumping, loading, recovering
from counterfoil.cli.sandbox.bank import BIC, Bank
from counterfoil.cli.sandbox.script import Script
from counterfoil.cli.stack.folder import RELAY, SERVICES
from counterfoil.cli.target import Target
from counterfoil.cli.verify.audit import verify
from counterfoil.client import AsyncClient
from counterfoil.common.database import connected
from counterfoil.common.messages.topics import Subscription
from counterfoil.common.settings import Settings
from support.bank_rail import Line
from support.basics import new_id, ok
from support.in_process import in_process


def type_of(record):
    return dict(record.headers)["ce_type"].decode().split(".")[2]


class Outlasting:
    subscription = Subscription("kept", r"^\w+\.(events|recovery)$")
    services = SERVICES
    records_a_fetch = 10_000

    def __init__(self, database, folder, monkeypatch):
        self.database, self.folder = database, folder
        self.simulated, self.events, self.line = Bank(Script()), [], None
        urls = {service: f"http://{service}" for service in SERVICES}
        self.target = Target(urls, database.target().databases, database.token())
        monkeypatch.setattr(Target, "async_client", lambda *_: self._client())
        monkeypatch.setattr(recovering, "read_back", self._read_back)

    async def deliver(self, records):
        self.events += records

    @asynccontextmanager
    async def running(self, bank=(), rails=(), **settings):
        """`bank` changes the bank rail's settings, and `rails` sets up others."""
        rails = {"bank": {"bic": BIC, **dict(bank)}, **dict(rails)}
        async with in_process(self.database) as services:
            services.transport.latest = self._latest
            await services.start(*SERVICES, rails=rails, sandbox=True, **settings)
            self.line = Line(services, self.simulated)
            services.transport.attach(self.line)
            services.transport.attach(self)
            self.simulated.join(services.transport)
            await services.start(RELAY)
            yield self.line

    async def back_up(self):
        return await dumping.back_up(self.target, self.folder, sandbox=True)

    async def restore(self, *services, replace=True, manifest=None):
        manifest = manifest or archive.check(self.folder)
        chosen = services or SERVICES
        return await loading.restore(self.target, self.folder, manifest, chosen, replace, print)

    async def put_back(self, *services):
        """As a snapshot of the disk would, with no word to anyone."""
        for service in services:
            dsn, dump = self.database.dsn(service), archive.dump_of(self.folder, service)
            async with connected(self.database.dsn("postgres"), "public") as admin:
                major = admin.get_server_version().major
                await admin.execute(
                    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                    "WHERE datname = current_database() AND application_name = $1",
                    f"counterfoil-{service}",
                )
                # Not in a thread: a running service must not see it half done.
                loading._load(service, dsn, major, dump, new_id())
                await admin.execute(f"DELETE FROM {service}.restore WHERE cause = 'loading'")

    async def recover(self, kafka=True, **options):
        connection = {} if kafka else None
        return await recovering.Recovery(self.target, Settings(), connection, **options).run()

    async def recover_fully(self, **options):
        """Recovery must succeed, lose nothing, and leave books that pass the audit."""
        report = await self.recover(**options)
        assert (report.released, report.lost, report.differences) == (True, {}, [])
        return report

    async def balances(self):
        """Every account's balance, what it has on hold, and its status."""
        query = "SELECT code, balance, held, status FROM account JOIN position ON account = id"
        return {row[0]: tuple(row[1:]) for row in await self.database.sql("ledger", query)}

    async def audit(self):
        faults = (await verify(self.target, 30)).first_faults
        assert faults == [], faults

    async def next_day(self, line):
        today = date.fromisoformat(ok(await line.bank.ledger.get("/v1/day"))["date"])
        body = {"id": new_id(), "to": str(today + timedelta(days=1))}
        ok(await line.bank.ledger.post("/v1/day/advance", json=body))

    async def erase(self, customer):
        ok(await self.line.bank.customers.post(f"/v1/customers/{customer['id']}/erasure", json={}))

    async def hurry(self, payment):
        """If the rail has been told that this never arrived, have it sent now."""
        due = "UPDATE dispatch SET due_at = now() WHERE payment = $1 AND NOT heard RETURNING 1"
        return await self.database.sql("payments", due, payment["id"])

    def drop_events(self, *names):
        """Takes every event of these types, such as `product_added`, out of the kept topics."""
        self.events = [record for record in self.events if type_of(record) not in names]

    def paid(self):
        return [entry.amount for entry in self.simulated.record if entry.kind == "paid"]

    async def _latest(self, topic, count):
        return [record for record in self.events if record.topic == topic][-count:]

    async def _read_back(self, connection, topic, since):
        records = await self._latest(topic, len(self.events))
        for at in range(0, len(records), self.records_a_fetch):
            yield records[at : at + self.records_a_fetch]

    def _client(self):
        apis = self.line.bank.apis
        mounts = {url: httpx.ASGITransport(apis[name]) for name, url in self.target.urls.items()}
        return AsyncClient(
            self.target.urls, self.target.token, http=httpx.AsyncClient(mounts=mounts)
        )

"""Services built inside the test, on the real database, joined as `up --one-process` joins them."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import httpx

from counterfoil.cli.serving import builder
from counterfoil.common.bus.direct import DirectTransport
from counterfoil.common.bus.outbox import unpack
from counterfoil.common.messages.envelope import Record
from counterfoil.common.running import working


class InProcess:
    def __init__(self, database, stack):
        self.database = database
        self.transport = DirectTransport()
        self.clients = {}
        self.apis = {}
        self._stack = stack

    def __getattr__(self, service):
        return self.clients[service]

    async def start(self, *names, **settings):
        for name in names:
            await self._start(name, builder(name), self.database.settings(name, **settings))

    async def start_sandbox(self):
        from counterfoil.cli.sandbox import app as sandbox

        await self._start("sandbox", *sandbox.plan(self.database.addresses))

    async def _start(self, name, build, settings):
        service = await self._stack.enter_async_context(build(settings, self.transport))
        self.apis[name] = service.api
        self.clients[name] = httpx.AsyncClient(
            transport=httpx.ASGITransport(service.api),
            base_url="http://service",
            headers={"Authorization": f"Bearer {self.database.token()}"},
        )
        self._stack.push_async_callback(_cancel, asyncio.create_task(self._work(service)))

    async def send(self, topic, type, *bodies):
        """Deliver records as if from another team's producer."""
        await self.send_each(topic, *((type, body) for body in bodies))

    async def send_each(self, topic, *messages):
        """Deliver (type, body) pairs in one batch."""
        await self.transport.publish(
            [
                Record(topic, None, json.dumps(body).encode(), [("ce_type", type.name.encode())])
                for type, body in messages
            ]
        )

    async def take_outbox(self, service, topic=None):
        """Empty an outbox, giving (type without prefix and version, body) for each message."""
        rows = await self.database.sql(service, "DELETE FROM outbox RETURNING id, topic, messages")
        return [
            (type.split(".")[2], json.loads(body))
            for _, its_topic, messages in sorted(map(tuple, rows))
            for _, type, _, _, body in unpack(messages)
            if topic in (None, its_topic)
        ]

    async def _work(self, service):
        async with working([service], self.transport):
            await asyncio.Event().wait()


@asynccontextmanager
async def in_process(database, *names, **settings):
    async with AsyncExitStack() as stack:
        services = InProcess(database, stack)
        await services.start(*names, **settings)
        yield services


async def _cancel(task):
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task

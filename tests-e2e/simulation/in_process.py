"""The whole bank and its sandbox in this process, on real PostgreSQL and loopback ports.

A run takes seconds, because nothing has to start. The events that Kafka would hold are kept in a
list for `recover`. chaos/simulated.py runs the same simulation on Kafka.
"""

import asyncio
import shutil
import socket
from contextlib import AsyncExitStack, asynccontextmanager
from unittest.mock import patch

from counterfoil.cli.backups import archive, dumping, loading, recovering
from counterfoil.cli.sandbox import app as sandbox
from counterfoil.cli.sandbox import sftp_home
from counterfoil.cli.serving import builder
from counterfoil.cli.stack import rails
from counterfoil.cli.stack.folder import SERVICES
from counterfoil.cli.stack.services import EVERY
from counterfoil.cli.target import Target
from counterfoil.cli.verify.audit import until_fresh, verify
from counterfoil.common.bus.direct import DirectTransport
from counterfoil.common.running import http_server, working
from counterfoil.common.settings import Settings
from simulation.caller import PATIENCE

_QUICK_RAILS = {
    "acquirer": {"timeout": 0.5, "pauses": [0.1] * 20},
    "bank": {"pauses": [0.2] * 10},
    "files": {"quiet_seconds": 0.05, "poll_seconds": 0.05},
}


class _RetainingTransport(DirectTransport):
    def __init__(self, retained):
        super().__init__()
        self._retained = retained

    async def publish(self, records):
        self._retained += records
        await super().publish(records)

    async def latest(self, topic, count):
        return [record for record in self._retained if record.topic == topic][-count:]


class InProcessStack:
    def __init__(self, database, folder):
        self._database, self._backup, self._retained = database, folder / "backup", []
        addresses = self._addresses = database.addresses
        self.urls = {name: addresses.url(name) for name in (*SERVICES, "sandbox")}
        self.sftp_home = sftp_home.home(rails.sftp_root(addresses.folder))
        self._target = Target(self.urls, database.target().databases, database.token(), True)
        self._stopping, self._serving = asyncio.Event(), None

    def token(self, subject):
        return self._database.token(subject=subject)

    async def start(self):
        started, self._stopping = asyncio.Future(), asyncio.Event()
        self._serving = asyncio.create_task(self._serve(started))
        await asyncio.wait([started, self._serving], return_when=asyncio.FIRST_COMPLETED)
        if self._serving.done():
            await self._serving

    async def stop(self):
        self._stopping.set()
        await self._serving

    async def back_up(self):
        shutil.rmtree(self._backup, ignore_errors=True)
        await dumping.back_up(self._target, self._backup, sandbox=True)

    async def restore_and_recover(self):
        """Gives what `counterfoil recover --json` would print."""
        assert await until_fresh(self._target, asyncio.get_running_loop().time() + PATIENCE)
        await self.stop()
        manifest = archive.check(self._backup)
        await loading.restore(self._target, self._backup, manifest, SERVICES, True, lambda _: None)
        await self.start()
        with patch.object(recovering, "read_back", self._read_back):
            return vars(await recovering.Recovery(self._target, Settings(), {}).run())

    async def verify(self):
        return (await verify(self._target, 30)).first_faults

    async def _read_back(self, connection, topic, since):
        yield [record for record in self._retained if record.topic == topic]

    async def _serve(self, started):
        transport = _RetainingTransport(self._retained)
        async with AsyncExitStack() as stack:
            services, sockets = [], []
            for build, settings in self._plans():
                services.append(await stack.enter_async_context(build(settings, transport)))
                address = settings.host, settings.port
                sockets.append(stack.enter_context(socket.create_server(address)))
            servers = [http_server(service) for service in services]
            async with working(services, transport), asyncio.TaskGroup() as group:
                for server, listener in zip(servers, sockets, strict=True):
                    server.config.timeout_graceful_shutdown = 0.1
                    group.create_task(server.serve([listener]))
                started.set_result(None)
                await self._stopping.wait()
                for server in servers:
                    server.should_exit = True

    def _plans(self):
        simulated = rails.settings(self._addresses)
        quick = {name: options | _QUICK_RAILS[name] for name, options in simulated.items()}
        for name in EVERY:
            more = {"rails": quick} if name == "payments" else {}
            yield builder(name), self._database.settings(name, sandbox=True, **more)
        yield sandbox.plan(self._addresses)


@asynccontextmanager
async def in_process_stack(database, folder):
    data = database.addresses.folder
    before, state = data.state(), data.state()
    state.simulated = True
    data.save(state)
    shutil.rmtree(rails.home(data))
    stack = InProcessStack(database, folder)
    try:
        await stack.start()
        yield stack
    finally:
        await stack.stop()
        shutil.rmtree(rails.home(data))
        data.save(before)

"""The stack under test: the local one, with a second ledger and relay, and cuttable connections."""

import asyncio
import json
import logging
import time
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from functools import partial

import httpx
import psutil

from chaos.cutter import HTTP_COMMITTED, POSTGRES_COMMITTED, Cutter
from chaos.disk import disk_at
from counterfoil.cli import tokens
from counterfoil.cli.stack import ports, rails, services
from counterfoil.cli.stack.folder import RELAY, Addresses, Folder
from counterfoil.cli.stack.kafka import Kafka
from counterfoil.cli.stack.postgres import Postgres
from counterfoil.cli.stack.supervisor import Child, Supervisor
from counterfoil.common.database import connected
from support.basics import eventually
from support.local_stack import COUNTERFOIL

LEDGERS, RELAYS = ("ledger", "ledger-2"), (RELAY, f"{RELAY}-2")
SERVICES = (*LEDGERS, *RELAYS, "payments", "customers", "readmodel")
DOORS = (*LEDGERS, "payments", "customers")
WRITERS = ("ledger", "payments", "customers", "readmodel")
# How long anything may take before it counts as a stall. A busy machine needs much of it.
PATIENCE = 240
_RAIL_PATIENCE = {"pauses": [1, 1, 2, 2, 2, 2, 3, 3]}


class World:
    def __init__(self, home, folder, disk):
        self.home, self.folder, self.disk = home, folder, disk
        self.addresses = Addresses(folder, ports.free_span())
        self.state = folder.state()
        self.supervisor = Supervisor(folder, self.state, self.note)
        self.postgres, self.kafka = Postgres(self.addresses), Kafka(self.addresses)
        self._spare_ports = iter(range(first := ports.free_span(), first + ports.SPAN))
        self.ports = {
            name: next(self._spare_ports) if name.endswith("-2") else self.addresses.port(name)
            for name in (*SERVICES, "sandbox")
        }
        database = self.addresses.port("postgres")
        self.to_database = {name: Cutter(database, POSTGRES_COMMITTED) for name in WRITERS}
        self.to_door = {name: Cutter(self.ports[name], HTTP_COMMITTED) for name in DOORS}

    def note(self, line):
        with (self.home / "timeline.log").open("a") as log:
            log.write(f"{time.strftime('%H:%M:%S', time.gmtime())} {line}\n")

    async def start(self, stack):
        tokens.ensure_keys(self.folder.path, self.folder.path)
        self.state.simulated, self.state.port = True, self.addresses.first_port
        await self.supervisor.take_over()
        for cutter in (*self.to_database.values(), *self.to_door.values()):
            await cutter.open(next(self._spare_ports))
            stack.callback(cutter.close)
        enter = stack.enter_async_context
        self.http = {name: await enter(self._client(port)) for name, port in self.ports.items()}
        self.doors = {name: await enter(self._client(c.port)) for name, c in self.to_door.items()}
        stack.push_async_callback(self._stop)
        await self.kafka.obtain(print)
        await asyncio.gather(self.supervisor.start(self.kafka.child()), self._start_postgres())
        children = [*map(self._service, SERVICES), services.simulators(self.addresses)]
        await asyncio.gather(*map(self.supervisor.start, children))
        await self.until_ready()

    async def _start_postgres(self):
        await asyncio.to_thread(self.postgres.create_cluster)
        await self.supervisor.start(self.postgres.child())

    async def _stop(self):
        for name in (*self.ports, "kafka", "postgres"):
            await self.take_down(name)
        await self.supervisor.stop_all()
        self.postgres.clear_away_processes()

    def _service(self, name):
        service = name.removesuffix("-2")
        settings = services.settings_of(service, self.addresses)
        settings |= {"port": self.ports[name], "instance": name, "sandbox": True}
        if cutter := self.to_database.get(service):
            direct = f":{self.addresses.port('postgres')}/"
            settings["database_url"] = settings["database_url"].replace(direct, f":{cutter.port}/")
        if service == "payments":
            settings["rails"] = rails.settings(self.addresses)
            for rail in ("acquirer", "bank"):
                settings["rails"][rail] |= _RAIL_PATIENCE
        variables = {
            f"COUNTERFOIL_{key.upper()}": value if isinstance(value, str) else json.dumps(value)
            for key, value in settings.items()
        }
        return Child(name, partial(services.spawn, ["serve", service], variables))

    def _client(self, port):
        return httpx.AsyncClient(
            base_url=f"http://{ports.HOST}:{port}",
            headers={"Authorization": f"Bearer {tokens.sign(self.folder.path)}"},
            timeout=30,
            trust_env=False,
            verify=False,
        )

    @asynccontextmanager
    async def services_stopped(self):
        await self.supervisor.stop(SERVICES)
        yield
        await asyncio.gather(*map(self.supervisor.start, map(self._service, SERVICES)))
        await self.until_ready()

    async def until_ready(self):
        for name, http in self.http.items():
            async with stalls_as(f"{name} is not ready"):
                while not await _is_ready(http):
                    await asyncio.sleep(0.1)

    def family(self, *names):
        """Those of these processes that live, with their children."""
        found = []
        for process in filter(None, map(self.state.process, names)):
            with suppress(psutil.NoSuchProcess):
                found += [process, *process.children()]
        return found

    def kill(self, name):
        """The supervisor starts it again."""
        _signal(self.family(name), psutil.Process.kill)

    async def take_down(self, name):
        """With SIGKILL, and it stays down."""
        self.kill(name)
        await self.supervisor.stop([name])

    @contextmanager
    def paused(self, name):
        family = self.family(name)
        _signal(family, psutil.Process.suspend)
        try:
            yield
        finally:
            _signal(family, psutil.Process.resume)

    async def until_alive(self, name):
        await eventually(lambda: self.state.process(name), PATIENCE)

    def superuser(self):
        return connected(self.addresses.dsn("postgres"), "ledger")

    async def command(self, *arguments):
        """The command line's exit code and output."""
        process = await asyncio.create_subprocess_exec(
            *(COUNTERFOIL, *arguments, "--data", self.folder.path),
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        output, _ = await process.communicate()
        return process.returncode, output.decode()


class Finding(Exception):
    """The product broke a promise."""


@asynccontextmanager
async def stalls_as(what, seconds=PATIENCE):
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise Finding(f"stall: after {seconds} s, {what}") from None


async def _is_ready(http):
    with suppress(httpx.HTTPError):
        response = await http.get("/health/ready")
        return response.is_success and response.json()["messaging"] is True
    return False


def _signal(processes, send):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            send(process)


@asynccontextmanager
async def world_in(home, fillable):
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    async with AsyncExitStack() as stack:
        disk = stack.enter_context(disk_at(home / "data", fillable))
        folder = Folder(home / "data")
        stack.enter_context(folder.claim(sandbox=True))
        # The counterparties have disks of their own, and the logs must outlive a full one.
        for name in ("logs", "sandbox"):
            (home / name).mkdir(mode=0o700)
            (folder.path / name).symlink_to(home / name)
        world = World(home, folder, disk)
        await world.start(stack)
        yield world

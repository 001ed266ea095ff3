"""Two replicas of every service, on three brokers and a database with a synchronous standby.

All connections are TLS. Each service is its own Kafka user, under the ACLs that `provision` makes.
"""

import asyncio
import os
import subprocess
from contextlib import AsyncExitStack, asynccontextmanager

from counterfoil.cli import tokens
from counterfoil.cli.stack import ports, rails, services
from counterfoil.cli.stack.folder import SERVICES, Addresses, Folder
from counterfoil.cli.stack.postgres import Postgres
from counterfoil.cli.stack.services import EVERY
from support.balancing import balancing
from support.basics import eventually
from support.brokers import ADMIN, Brokers
from support.certificates import Authority
from support.local_stack import COUNTERFOIL
from support.standby import pair_from

REPLICAS = (0, 1)


async def counterfoil(settings, *words):
    return await asyncio.to_thread(
        subprocess.run,
        [COUNTERFOIL, *words],
        env=os.environ | services._variables(settings),
        capture_output=True,
        text=True,
        timeout=400,
    )


class Replicas:
    def __init__(self, pair, kafka):
        self.pair, self.kafka, self.addresses = pair, kafka, pair.addresses
        self.urls = {name: self.addresses.url(name) for name in EVERY}
        self.token = tokens.sign(self.addresses.folder.path)
        self.balancers, self.processes = {}, {}
        self._first_port = ports.free_span()

    def port(self, name, replica):
        return self._first_port + 2 * EVERY.index(name) + replica

    async def provision(self):
        settings = self.kafka.by_password(ADMIN) | {
            "database_url": self.addresses.dsn("postgres", "postgres"),
            "databases": {name: self.addresses.dsn(name) for name in EVERY},
        }
        grants = ("--acls", "--user", "customers=CN=customers", "--reader", "audit")
        done = await counterfoil(settings, "provision", *grants)
        assert done.returncode == 0, done.stderr

    def launch(self, name, replica):
        settings = services.settings_of(name, self.addresses)
        settings = {k: v for k, v in settings.items() if not k.startswith("kafka_")}
        if name == "customers":
            settings |= self.kafka.by_certificate(name)
        else:
            mechanism = "PLAIN" if name == "payments" else "SCRAM-SHA-512"
            settings |= self.kafka.by_password(f"counterfoil-{name}", mechanism)
        if name == "payments":
            settings["rails"] = rails.settings(self.addresses)
        settings |= {"port": self.port(name, replica), "instance": f"replica-{replica}"}
        variables = services._variables(settings | {"sandbox": True, "drain_seconds": 2})
        with self.addresses.folder.log(f"{name}-{replica}").open("ab") as log:
            self.processes[name, replica] = services.spawn(["serve", name], variables, log)

    def launch_simulators(self):
        with self.addresses.folder.log("sandbox").open("ab") as log:
            self.processes["sandbox", 0] = services.simulators(self.addresses).spawn(log)

    async def stop(self, name, replica):
        process = self.processes.pop((name, replica))
        process.terminate()
        try:
            await eventually(lambda: process.poll() is not None)
        finally:
            process.kill()
        assert process.returncode == 0, f"{name} ended with {process.returncode}"
        await eventually(lambda: self.port(name, replica) not in self.balancers[name].ready)

    async def until_ready(self):
        def all_flowing():
            assert not [key for key, each in self.processes.items() if each.poll() is not None]
            return all(len(each.flowing) == len(REPLICAS) for each in self.balancers.values())

        await eventually(all_flowing, 300)

    async def operate(self, *words):
        databases = {name: self.addresses.dsn(name) for name in SERVICES}
        settings = {"urls": self.urls, "token": self.token, "databases": databases}
        done = await counterfoil(settings, *words)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def kill_all(self):
        for process in self.processes.values():
            process.kill()
            process.wait()


@asynccontextmanager
async def replicas(home):
    folder = Folder(home / "data")
    async with AsyncExitStack() as stack:
        stack.enter_context(folder.claim(sandbox=True))
        state = folder.state()
        state.port, state.simulated = ports.free_span(), True
        folder.save(state)
        tokens.ensure_keys(folder.path, folder.path)
        Postgres(Addresses(folder, state.port)).create_cluster()
        authority = Authority(home)
        pair = stack.enter_context(pair_from(folder, home, authority, state.port))
        kafka = Brokers(pair.addresses, authority, 3)
        stack.callback(kafka.stop)
        await pair.start()
        await kafka.start()
        cluster = Replicas(pair, kafka)
        stack.callback(cluster.kill_all)
        await cluster.provision()
        http = await stack.enter_async_context(services.local_client())
        for name in EVERY:
            backends = [cluster.port(name, replica) for replica in REPLICAS]
            front = balancing(pair.addresses.port(name), backends, http)
            cluster.balancers[name] = await stack.enter_async_context(front)
            for replica in REPLICAS:
                cluster.launch(name, replica)
        cluster.launch_simulators()
        await cluster.until_ready()
        yield cluster

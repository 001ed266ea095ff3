"""A PostgreSQL primary with a synchronous standby, both on TLS."""

import os
import shutil
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import urlencode

import asyncpg
import psutil

from counterfoil.cli.stack import ports
from counterfoil.cli.stack.folder import DATABASE, Addresses, Folder, role_of
from counterfoil.cli.stack.postgres import Postgres
from support.basics import eventually


class Node(Postgres):
    """A copy of a cluster that has never been started, or was stopped."""

    def __init__(self, original, home, port):
        home.mkdir()
        for name in ("passwords.json", "state.json"):
            shutil.copy(original.path / name, home)
        shutil.copytree(original.path / "postgres", home / "postgres")
        super().__init__(Addresses(Folder(home), port - ports.OFFSETS["postgres"]))
        self.port = port
        self._process = None

    def write(self, name, text):
        (self._cluster / name).write_text(text)
        (self._cluster / name).chmod(0o600)
        owner = self._home.stat()
        os.chown(self._cluster / name, owner.st_uid, owner.st_gid)

    def configure(self, **settings):
        """For its next start."""
        settings |= {"ssl": "on", "ssl_ca_file": "root.crt"}
        self.write("postgresql.auto.conf", "".join(f"{k}='{v}'\n" for k, v in settings.items()))

    async def start(self):
        with self._addresses.folder.log("postgres").open("ab") as log:
            self._process = self._spawn(log)

        async def answers():
            with suppress(OSError, asyncpg.PostgresError):
                return await self.sql("SELECT")

        await eventually(answers)

    async def sql(self, query, database="postgres"):
        connection = await asyncpg.connect(self._addresses.dsn("postgres", database))
        try:
            return await connection.fetch(query)
        finally:
            connection.terminate()

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self.clear_away_processes()

    def freeze(self):
        """Like a machine that has dropped off the network, it neither answers nor hangs up."""
        server = psutil.Process(self._process.pid)
        server.suspend()
        for process in server.children():
            with suppress(psutil.NoSuchProcess):
                process.suspend()


@dataclass(frozen=True)
class Through(Addresses):
    """Addresses whose DSNs name these ports, and check the server's certificate."""

    hosts: tuple[int, ...] = ()
    ca_file: str = ""

    def dsn(self, name, database=DATABASE, **changes):
        hosts = ",".join(f"{ports.HOST}:{port}" for port in self.hosts)
        query = urlencode({"sslmode": "verify-full", "sslrootcert": self.ca_file} | changes)
        login = f"{role_of(name)}:{self.folder.passwords[name]}"
        return f"postgresql://{login}@{hosts}/{database}?{query}"


class Pair:
    """The role `by_certificate`, once made, logs in with a client certificate and no password."""

    def __init__(self, original, home, authority, first_port=0):
        port = ports.free_span()
        self.primary = Node(original, home / "primary", port)
        self.standby = Node(original, home / "standby", port + 1)
        self.addresses = Through(original, first_port, (port, port + 1), str(authority.file))
        cert_file, key_file = authority.issue("postgres")
        files = {"server.crt": cert_file, "server.key": key_file, "root.crt": authority.file}
        for node in (self.primary, self.standby):
            for name, file in files.items():
                node.write(name, file.read_text())
            node.write("pg_hba.conf", _RULES)
        self.primary.configure(synchronous_standby_names="*")
        login = f"user=postgres password={original.passwords['postgres']}"
        self.standby.configure(primary_conninfo=f"host={ports.HOST} port={port} {login}")
        self.standby.write("standby.signal", "")

    def only(self, node):
        return Through(self.addresses.folder, 0, (node.port,), self.addresses.ca_file)

    async def start(self):
        await self.primary.start()
        await self.standby.start()
        await self.until_in_step()

    async def until_in_step(self):
        in_step = "SELECT FROM pg_stat_replication WHERE sync_state = 'sync'"
        await eventually(lambda: self.primary.sql(in_step))

    async def commits_waiting(self):
        return len(
            await self.primary.sql("SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'")
        )

    async def promote(self):
        assert (await self.standby.sql("SELECT pg_promote()"))[0][0]


_RULES = """
hostssl all by_certificate 127.0.0.1/32 cert
host all,replication postgres 127.0.0.1/32 scram-sha-256
hostssl all all 127.0.0.1/32 scram-sha-256
"""


@contextmanager
def pair_from(original, home, authority, first_port=0):
    pair = Pair(original, home, authority, first_port)
    try:
        yield pair
    finally:
        for node in (pair.primary, pair.standby):
            node.kill()
            shutil.rmtree(node._home)

"""A real PostgreSQL and a real Kafka for the whole run, started as `counterfoil up` starts them."""

import asyncio
import hashlib
import hmac
import os
from base64 import b64encode
from contextlib import asynccontextmanager
from dataclasses import dataclass
from importlib import import_module
from urllib.parse import urlsplit
from uuid import uuid4

import asyncpg

from counterfoil.cli import tokens
from counterfoil.cli.stack import ports
from counterfoil.cli.stack.folder import SERVICES, Addresses, Folder
from counterfoil.cli.stack.kafka import Kafka
from counterfoil.cli.stack.postgres import Postgres
from counterfoil.cli.stack.services import EVERY, settings_of
from counterfoil.cli.stack.supervisor import Supervisor
from counterfoil.cli.target import Target
from counterfoil.common.database import connected
from counterfoil.common.migrating import migrate
from counterfoil.common.settings import Settings


class Servers:
    template = "counterfoil"

    def __init__(self, folder: Folder):
        self.addresses = Addresses(folder, ports.free_span())
        self._supervisor = Supervisor(folder, folder.state(), print)
        tokens.ensure_keys(folder.path, folder.path)

    def start_postgres(self):
        postgres = Postgres(self.addresses)
        postgres.create_cluster()
        asyncio.run(self._supervisor.start(postgres.child()))
        asyncio.run(self._make_logins_cheap())
        asyncio.run(self._migrate_template())

    async def _make_logins_cheap(self):
        """The same passwords, hashed once and not 4,096 times: tests connect thousands of times."""
        admin = await asyncpg.connect(self.addresses.dsn("postgres", "postgres"))
        for name in ("postgres", *EVERY):
            login = urlsplit(self.addresses.dsn(name))
            verifier = _scram_verifier(login.password.encode())
            await admin.execute(f"ALTER ROLE {login.username} PASSWORD '{verifier}'")
        await admin.close()

    async def _migrate_template(self):
        """Copying the tables is quicker than making them."""
        for name in SERVICES:
            shared = import_module(f"counterfoil.{name}.app").SHARED_TABLES
            await migrate(self.addresses.dsn(name), name, *shared)

    def start_kafka(self):
        kafka = Kafka(self.addresses)
        asyncio.run(kafka.obtain(print))
        asyncio.run(self._supervisor.start(kafka.child()))
        return kafka.connection

    def stop(self):
        asyncio.run(self._supervisor.stop_all())

    @asynccontextmanager
    async def new_database(self):
        database = Database(self.addresses, f"test_{uuid4().hex}")
        admin = self.addresses.dsn("postgres", "postgres")
        await _execute(admin, f"CREATE DATABASE {database.name} TEMPLATE {self.template}")
        try:
            yield database
        finally:
            await _execute(admin, f"DROP DATABASE {database.name} WITH (FORCE)")


async def _execute(dsn, statement):
    async with connected(dsn, "public") as connection:
        await connection.execute(statement)


def _scram_verifier(password):
    salt = os.urandom(16)
    salted = hashlib.pbkdf2_hmac("sha256", password, salt, 1)
    stored = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    parts = salt, stored, hmac.digest(salted, b"Server Key", "sha256")
    return "SCRAM-SHA-256$1:{}${}:{}".format(*(b64encode(part).decode() for part in parts))


@dataclass
class Database:
    addresses: Addresses
    name: str

    def dsn(self, role):
        return self.addresses.dsn(role, self.name)

    def settings(self, service, **changes):
        return Settings(**settings_of(service, self.addresses, self.name) | changes)

    def token(self, *scopes, subject="tester"):
        return tokens.sign(self.addresses.folder.path, scopes or tokens.SCOPES, subject)

    def target(self):
        return Target({}, {name: self.dsn(name) for name in EVERY}, None)

    async def sql(self, service, query, *arguments):
        """As the service's own role."""
        async with connected(self.dsn(service), service) as connection:
            return await connection.fetch(query, *arguments)

    async def tamper(self, service, statements):
        """As the superuser, with every trigger off."""
        session = {"session_replication_role": "replica"}
        async with connected(self.dsn("postgres"), service, **session) as connection:
            await connection.execute(statements)

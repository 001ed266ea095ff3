"""Servers that the tests did not start: given by address, or in containers."""

import asyncio
import hmac
import os
from contextlib import ExitStack
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit
from uuid import uuid4

import asyncpg
import pytest
from aiokafka.errors import KafkaError

from counterfoil.cli.provisioning import provision_kafka, provision_postgres
from counterfoil.cli.stack.folder import Addresses, role_of
from counterfoil.cli.stack.services import EVERY
from counterfoil.common.database import connected
from counterfoil.common.settings import Settings
from support.basics import eventually
from support.servers import Servers


@dataclass(frozen=True)
class GivenAddresses(Addresses):
    postgres_url: str
    kafka_url: str
    template: str

    def port(self, name):
        url = {"postgres": self.postgres_url, "kafka": self.kafka_url}.get(name)
        return urlsplit(url).port if url else super().port(name)

    def dsn(self, name, database=None):
        admin = urlsplit(self.postgres_url)
        login, _, place = admin.netloc.rpartition("@")
        if name != "postgres":
            # Roles belong to the whole server, so every worker and every run must agree on these.
            password = hmac.digest(login.encode(), name.encode(), "sha256").hex()
            login = f"{role_of(name)}:{password}"
        path = f"/{database or self.template}"
        return admin._replace(netloc=f"{login}@{place}", path=path).geturl()

    def kafka(self):
        url = urlsplit(self.kafka_url)
        return {
            "kafka_bootstrap_servers": f"{url.hostname}:{url.port}",
            "kafka_username": unquote(url.username),
            "kafka_password": unquote(url.password),
            "kafka_tls": "false",
        }


class GivenServers(Servers):
    """It adds roles, topics and databases of its own, and alters no role that is there."""

    def __init__(self, folder, postgres_url, kafka_url):
        super().__init__(folder)
        self.template = f"test_template_{uuid4().hex}"
        first_port = self.addresses.first_port
        self.addresses = GivenAddresses(folder, first_port, postgres_url, kafka_url, self.template)
        self._admin = self.addresses.dsn("postgres", "postgres")
        self._cleanup = ExitStack()

    def start_postgres(self):
        asyncio.run(self._provision())
        try:
            asyncio.run(self._migrate_template())
        except asyncpg.InvalidPasswordError as error:
            pytest.exit(f"This server has roles that the tests did not make; use another: {error}")

    async def _provision(self):
        async with connected(self._admin, "public") as turn:
            await turn.execute("SELECT pg_advisory_lock(hashtext('provision for tests'))")
            self._cleanup.callback(lambda: asyncio.run(self._drop_template()))
            await provision_postgres(self._admin, {n: self.addresses.dsn(n) for n in EVERY})

    async def _drop_template(self):
        async with connected(self._admin, "public") as admin:
            await admin.execute(f"DROP DATABASE IF EXISTS {self.template} WITH (FORCE)")

    def start_kafka(self):
        connection, faults = Settings(**self.addresses.kafka()).kafka(), []

        async def provisioned():
            try:
                await provision_kafka(connection, partitions=3, replicas=1)
            except KafkaError as error:
                faults.append(error)
                assert len(faults) < 120, f"Kafka cannot be used: {error!r}"
                return await asyncio.sleep(0.5)
            return True

        asyncio.run(eventually(provisioned, 180))
        return connection

    def stop(self):
        self._cleanup.close()


def chosen_servers(folder, stack):
    """As TEST_SERVERS says. Containers last until `stack` is closed."""
    match os.environ.get("TEST_SERVERS") or "own":
        case "own":
            return Servers(folder)
        case "given":
            return GivenServers(folder, _url("TEST_POSTGRES_URL"), _url("TEST_KAFKA_URL"))
        case "containers":
            from support import containers

            postgres = stack.enter_context(containers.postgres())
            return GivenServers(folder, postgres, stack.enter_context(containers.kafka()))
        case other:
            pytest.exit(f"TEST_SERVERS is own, given or containers, and not {other!r}.")


def _url(variable):
    url = urlsplit(os.environ.get(variable, ""))
    if not (url.username and url.password and url.hostname and url.port):
        pytest.exit(f"Set {variable} to a URL with a user, a password, a host and a port.")
    return url.geturl()

"""The fixtures on servers that they did not start, which is also how they use containers."""

import asyncio
import os
import subprocess
import sys

import pytest

from counterfoil.cli.stack import ports
from counterfoil.cli.stack.folder import Addresses, Folder
from counterfoil.cli.stack.kafka import Kafka
from counterfoil.cli.stack.postgres import Postgres
from counterfoil.cli.stack.supervisor import Child, Supervisor
from counterfoil.common.database import connected
from support.basics import eventually
from support.deployed import DEPLOY

FILES = ["services/outbox-relay/tests/test_relay.py", "services/ledger/tests/test_enforcement.py"]


class AsInTheContainer(Kafka):
    """The image turns KAFKA_SOME_NAME into the property some.name."""

    def _properties(self, records):
        from support.containers import kafka_variables

        variables = kafka_variables(self._addresses.port("kafka"), "secret")
        variables["KAFKA_LOG_DIRS"] = records
        text = "".join(f"{k[6:].lower().replace('_', '.')}={v}\n" for k, v in variables.items())
        text = text.replace(
            "127.0.0.1:9093", f"127.0.0.1:{self._addresses.port('kafka-controller')}"
        )
        return text.replace("CLIENT://:", "CLIENT://127.0.0.1:")


@pytest.fixture
async def given(tmp_path):
    """Servers with nothing of ours in them."""
    folder = Folder(tmp_path)
    with folder.claim(sandbox=True):
        addresses = Addresses(folder, ports.free_span())
        supervisor = Supervisor(folder, folder.state(), print)
        postgres, kafka = Postgres(addresses), AsInTheContainer(addresses)
        postgres.create_cluster()
        await kafka.obtain(print)
        try:
            for server in (postgres.child(), kafka.child()):
                await supervisor.start(Child(server.name, server.spawn))
            await eventually(lambda: "ready to accept" in folder.log("postgres").read_text())
            yield {
                "TEST_SERVERS": "given",
                "TEST_POSTGRES_URL": addresses.dsn("postgres", "postgres"),
                "TEST_KAFKA_URL": f"kafka://test:secret@127.0.0.1:{addresses.port('kafka')}",
            }
        finally:
            await supervisor.stop_all()


async def run_tests(variables, *arguments):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        *arguments,
    ]
    options = {"cwd": DEPLOY.parent, "env": os.environ | variables, "capture_output": True}
    return await asyncio.to_thread(subprocess.run, command, text=True, **options)


@pytest.mark.long
async def test_workers_share_given_servers_and_alter_no_role_of_another(given):
    finished = await run_tests(given, "--numprocesses=2", "--dist=loadfile", *FILES)
    assert finished.returncode == 0, finished.stdout
    password = "SELECT rolpassword FROM pg_authid WHERE rolname = 'counterfoil_ledger'"
    async with connected(given["TEST_POSTGRES_URL"], "public") as admin:
        await admin.execute("ALTER ROLE counterfoil_ledger PASSWORD 'of real books'")
        before = await admin.fetchval(password)
        finished = await run_tests(given, FILES[1])
        assert "roles that the tests did not make" in finished.stdout
        assert await admin.fetchval(password) == before
        assert await admin.fetch("SELECT datname FROM pg_database WHERE datname ~ '^test'") == []

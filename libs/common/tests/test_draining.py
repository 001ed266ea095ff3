"""What a replica does on SIGTERM, in a process of its own and in its parts."""

import asyncio
import os
import socket
import subprocess
import sys

import httpx
import pytest

from counterfoil.cli.stack import ports
from counterfoil.cli.stack.services import _variables, settings_of
from counterfoil.common.draining import drain, to_its_end
from support.basics import eventually, new_id
from support.books import code


@pytest.fixture
def stopping(monkeypatch):
    monkeypatch.setattr(drain, "begun", True)


async def cancelled_midway():
    began, done = asyncio.Event(), []

    async def work():
        began.set()
        await asyncio.sleep(0.05)
        done.append(True)

    caller = asyncio.create_task(to_its_end(work()))
    await began.wait()
    caller.cancel()
    await asyncio.wait([caller])
    assert caller.cancelled()
    return bool(done)


async def test_work_in_hand_is_finished_when_the_process_stops(stopping):
    assert await cancelled_midway()


async def test_any_other_cancellation_ends_it_at_once():
    assert not await cancelled_midway()


async def test_a_request_that_outlasts_the_drain_is_told_to_come_again(ledger, stopping):
    sent, reading = [], asyncio.Event()

    async def receive():
        reading.set()
        await asyncio.Event().wait()

    async def send(message):
        sent.append(message)

    headers = [(b"authorization", ledger.ledger.headers["authorization"].encode())]
    scope = {"type": "http", "method": "POST", "path": "/v1/transfers", "query_string": b""}
    request = asyncio.create_task(
        ledger.apis["ledger"](scope | {"headers": headers}, receive, send)
    )
    await reading.wait()
    request.cancel()
    await asyncio.wait([request])
    assert sent[0]["status"] == 503


async def test_sigterm_turns_readiness_off_and_answers_a_long_wait(database):
    port = ports.free_span()
    with socket.socket() as no_kafka:
        no_kafka.bind((ports.HOST, 0))
        settings = settings_of("payments", database.addresses, database.name) | {
            "port": port,
            "drain_seconds": 2,
            "kafka_bootstrap_servers": f"{ports.HOST}:{no_kafka.getsockname()[1]}",
        }
        command = [sys.executable, "-m", "counterfoil.cli", "serve", "payments"]
        process = await asyncio.create_subprocess_exec(
            *command, env=os.environ | _variables(settings), stderr=subprocess.DEVNULL
        )
        http = httpx.AsyncClient(
            base_url=f"http://{ports.HOST}:{port}",
            headers={"Authorization": f"Bearer {database.token()}"},
            timeout=50,
            trust_env=False,
        )

        async def readiness_is(status):
            try:
                return (await http.get("/health/ready")).status_code == status
            except httpx.ConnectError:
                return False

        try:
            await eventually(lambda: readiness_is(200))
            body = {"id": new_id(), "source": code("mina"), "destination": code("omar")}
            waiting = asyncio.create_task(
                http.post(
                    "/v1/payments", json=body | {"amount": "1"}, headers={"Prefer": "wait=60"}
                )
            )
            await eventually(lambda: database.sql("payments", "SELECT 1 FROM payment"))
            process.terminate()
            await eventually(lambda: readiness_is(503), 10)
            answer = await waiting
            assert (answer.status_code, answer.json()["status"]) == (202, "pending")
            assert await process.wait() == 0
        finally:
            if process.returncode is None:
                process.kill()
            await http.aclose()

"""`counterfoil up` as a user meets it."""

import os
import shutil
import signal
import socket
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from counterfoil.cli.stack.supervisor import is_alive
from support.basics import eventually, ok
from support.local_stack import local_stack
from support.traffic import Traffic

CHECKOUT = Path(__file__).parent.parent


def complaint(finished):
    """The one line that a failed command ends with."""
    lines = [line for line in finished.stderr.splitlines() if line != "Starting Counterfoil"]
    assert (finished.returncode, len(lines)) == (1, 1), finished.stderr
    return lines[0]


async def test_it_keeps_its_data_through_a_stop_a_kill_and_a_change_of_topology(stack):
    traffic = Traffic(stack.up("--one-process"))
    assert (stack.status["kafka"], stack.status["pids"]["kafka"]) == (None, None)
    assert ok(await stack.client("readmodel").get("/v1/book"))["accounts"] == 0
    await traffic.open_accounts()
    first = await traffic.pay(Prefer="wait=30")
    assert "already running" in complaint(stack.run("up", "--one-process"))
    processes = stack.processes()
    assert stack.down(signal.SIGINT) == 0
    assert not any(map(is_alive, processes))
    assert "not running" in complaint(stack.run("status"))

    stack.up()
    assert len(set(stack.status["pids"].values())) == 8
    listening = {
        connection.laddr
        for process in stack.processes()
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    }
    assert len(listening) == 8
    assert all(ip.endswith("127.0.0.1") and 0 <= port - stack.port < 20 for ip, port in listening)
    for secret in ("passwords.json", "signing-key.pem", "kafka/server.properties", "."):
        assert stat.S_IMODE((stack.data / secret).stat().st_mode) & 0o077 == 0
    await traffic.pay()
    orphans = stack.processes()
    stack.down(signal.SIGKILL)
    assert "Kafka may still hold messages" in complaint(stack.run("up", "--one-process"))

    stack.up()
    assert not any(map(is_alive, orphans))
    await traffic.pay()
    processes = stack.processes()
    assert stack.down() == 0
    assert not any(map(is_alive, processes))

    stack.up("--one-process").verify()
    assert ok(await Traffic(stack).payments.get(f"/v1/payments/{first['id']}")) == first
    stack.down()
    assert "holds real books" in complaint(stack.run("up", "--demo"))


def test_a_busy_port_is_named(stack):
    with socket.create_server(("127.0.0.1", stack.port + 2)):
        said = complaint(stack.run("up", "--port", str(stack.port)))
    assert f"Port {stack.port + 2}" in said and "--port" in said


def test_a_failure_to_get_kafka_names_the_way_round_it(stack, tmp_path):
    path = tmp_path / "bin"
    path.mkdir()
    arguments = ("up", "--port", str(stack.port))
    bare = {
        "PATH": str(path),
        "JAVA_HOME": "",
        "XDG_CACHE_HOME": str(tmp_path),
        "HOME": str(tmp_path),
    }
    said = [complaint(stack.run(*arguments, KAFKA_HOME=str(path)))]
    if sys.platform == "linux":  # elsewhere Java is also found off the path
        said.append(complaint(stack.run(*arguments, **bare)))
        (path / "java").symlink_to(shutil.which("java"))
        said.append(complaint(stack.run(*arguments, **bare)))
        (path / "mvn").symlink_to(shutil.which("false"))
        said.append(complaint(stack.run(*arguments, **bare)))
    for line, cause in zip(
        said, ["KAFKA_HOME", "Java 17", "Maven is needed", "could not download"], strict=False
    ):
        assert cause in line and line.endswith("--one-process")


def test_other_mistakes_get_one_line_too(stack):
    assert "counterfoil up" in complaint(stack.run("token"))
    assert "no scope" in complaint(stack.run("token", "--scope", "ledger"))
    assert "holds other files" in complaint(stack.run("up", "--data", str(CHECKOUT)))
    assert "COUNTERFOIL_KAFKA_BOOTSTRAP_SERVERS" in complaint(stack.run("serve", "ledger"))
    assert "COUNTERFOIL_PORT" in complaint(stack.run("serve", "ledger", COUNTERFOIL_PORT="x"))


@pytest.mark.timeout(400)
@pytest.mark.long
async def test_the_wheel_works_outside_the_checkout(tmp_path):
    home = tmp_path / "a new home"
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, CHECKOUT], check=True)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "venv"], check=True)
    # Only what the wheel declares is installed, at the locked versions.
    install = [
        "install",
        "--no-compile",
        "-c",
        CHECKOUT / "requirements.lock",
        *tmp_path.glob("*.whl"),
    ]
    subprocess.run([*pip, "--python", home / "venv/bin/python", *install], check=True)
    assert "PYTHONPATH" not in os.environ
    with local_stack(home, program=home / "venv/bin/counterfoil") as stack:
        traffic = Traffic(stack.up())
        await traffic.open_accounts()
        assert (await traffic.pay(Prefer="wait=30"))["status"] == "completed"
        assert "Counterfoil" in (await stack.client("readmodel").get("/")).text
        stack.verify()


@pytest.mark.long
async def test_it_starts_again_after_being_killed_while_it_first_sets_up(stack):
    first = subprocess.Popen([stack.program, "up", "--port", str(stack.port)], env=stack.variables)
    await eventually(lambda: list(stack.data.glob("kafka/*/server.properties")))
    first.kill()
    first.wait()
    stack.up().verify()

"""The services of the local stack: their settings, and how each is started and asked if ready."""

import asyncio
import json
import os
import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from typing import IO, Any

import httpx

from counterfoil.cli import tokens
from counterfoil.cli.stack import rails
from counterfoil.cli.stack.folder import RAIL_PREFIX, RELAY, SERVICES, Addresses, State
from counterfoil.cli.stack.ports import HOST, LOOPBACK, SANDBOX
from counterfoil.cli.stack.supervisor import Child
from counterfoil.common.messages.topics import OWNERS

EVERY = (*SERVICES, RELAY)
ONE_PROCESS = "services"

# A stray variable must not point the private stack at another database, broker, service or region,
# or at a real rail. Each of these is a prefix.
_NOT_INHERITED = (
    "COUNTERFOIL_DATABASE",
    "COUNTERFOIL_KAFKA",
    "COUNTERFOIL_URLS",
    "COUNTERFOIL_READMODEL_URL",
    "COUNTERFOIL_RAILS",
    "COUNTERFOIL_SANDBOX",
    "COUNTERFOIL_REGION",
)


def settings_of(name: str, addresses: Addresses, database: str = "counterfoil") -> dict[str, Any]:
    settings = {
        "host": HOST,
        "port": addresses.port(name),
        "instance": "local",
        "auth_issuer": tokens.ISSUER,
        "auth_audience": "counterfoil",
        "auth_jwks_file": str(addresses.folder.path / tokens.PUBLIC_KEYS),
        **addresses.kafka(),
    }
    if name == RELAY:
        return settings | {"databases": dict.fromkeys(OWNERS, addresses.dsn(RELAY, database))}
    if name == SANDBOX:
        return settings
    if name == "customers":
        settings["urls"] = {other: addresses.url(other) for other in ("ledger", "readmodel")}
    if name == "readmodel":
        settings["urls"] = {other: addresses.url(other) for other in (*OWNERS, RELAY)}
    return settings | {"database_url": addresses.dsn(name, database)}


def serving(state: State) -> list[str]:
    """All that answers over HTTP."""
    return [*EVERY, *state.rails_apart, *([SANDBOX] if state.simulated else [])]


def child(name: str, addresses: Addresses) -> Child:
    """A service, or a process of the payments service that works on one rail."""
    state = addresses.folder.state()
    service = "payments" if name in state.rails_apart else name
    settings = settings_of(service, addresses) | {"sandbox": state.sandbox}
    if service == "payments":
        settings["rails"] = rails.settings(addresses)
    if name in state.rails_apart:
        parts = [name.removeprefix(RAIL_PREFIX)]
        settings |= {"parts": parts, "port": addresses.port(name), "instance": f"local-{name}"}
    elif name == "payments" and state.rails_apart:
        settings["parts"] = ["core", "webhooks", "reconciliation"]
    start = partial(spawn, ["serve", service], _variables(settings))
    return Child(name, start, partial(_listens, name, addresses))


def one_process(addresses: Addresses) -> Child:
    arguments = ["serve-together", "--data", str(addresses.folder.path)]
    settings = {"sandbox": addresses.folder.state().sandbox, "rails": rails.settings(addresses)}
    start = partial(spawn, arguments, _variables(settings))
    return Child(ONE_PROCESS, start, partial(_listens, "ledger", addresses))


def simulators(addresses: Addresses) -> Child:
    arguments = ["serve-sandbox", "--data", str(addresses.folder.path)]
    return Child(SANDBOX, partial(spawn, arguments, {}), partial(_listens, SANDBOX, addresses))


def spawn(
    arguments: Sequence[str], variables: dict[str, str], log: IO[bytes]
) -> "subprocess.Popen[bytes]":
    inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith(_NOT_INHERITED)}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "counterfoil.cli", *arguments],
        env=inherited | variables,
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=True,
    )


def local_client() -> httpx.AsyncClient:
    return httpx.AsyncClient(timeout=3, **LOOPBACK)


async def not_ready(http: httpx.AsyncClient, addresses: Addresses) -> list[str]:
    """The services that do not answer, or whose messages are not flowing."""

    async def is_ready(name: str) -> bool:
        try:
            response = await http.get(f"{addresses.url(name)}/health/ready")
        except httpx.HTTPError:
            return False
        return response.is_success and response.json()["messaging"] is True

    names = serving(addresses.folder.state())
    answers = await asyncio.gather(*map(is_ready, names))
    return [name for name, ready in zip(names, answers, strict=True) if not ready]


def _variables(settings: dict[str, Any]) -> dict[str, str]:
    return {
        f"COUNTERFOIL_{key.upper()}": value if isinstance(value, str) else json.dumps(value)
        for key, value in settings.items()
    }


async def _listens(name: str, addresses: Addresses) -> None:
    while True:
        try:
            _, writer = await asyncio.open_connection(HOST, addresses.port(name))
            return writer.close()
        except OSError:
            await asyncio.sleep(0.05)

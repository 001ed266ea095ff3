"""The databases to back up or restore: a deployment's, or a local stack's, running or not."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from counterfoil.cli.failure import Failure
from counterfoil.cli.settings import OperatorSettings
from counterfoil.cli.stack import ports
from counterfoil.cli.stack.folder import SERVICES, Addresses, Folder
from counterfoil.cli.stack.postgres import Postgres
from counterfoil.cli.stack.supervisor import Supervisor
from counterfoil.cli.target import Target, is_deployment


@dataclass
class Place:
    target: Target
    sandbox: bool
    # Whether a Kafka may hold events that the databases lack.
    has_kafka: bool = True


@asynccontextmanager
async def existing(data: Path | None) -> AsyncIterator[Place]:
    if is_deployment(data):
        yield Place(Target.find(None), OperatorSettings().sandbox)
    elif (folder := Folder.find(data)).is_running:
        yield Place(Target.find(folder.path), folder.state().sandbox)
    else:
        async with _postgres_alone(folder, folder.state().sandbox) as place:
            yield place


@asynccontextmanager
async def to_restore(data: Path | None, sandbox: bool) -> AsyncIterator[Place]:
    if not is_deployment(data):
        folder = Folder(data) if data else Folder.default(sandbox)
        if folder.exists:
            _check_kind(sandbox, folder.state().sandbox, str(folder.path))
        async with _postgres_alone(folder, sandbox) as place:
            yield place
        return
    _check_kind(sandbox, OperatorSettings().sandbox, "this deployment")
    yield Place(Target.find(None), sandbox)


def kafka_of(data: Path | None) -> dict[str, Any] | None:
    """None for a stack that runs in one process."""
    if is_deployment(data):
        return OperatorSettings().kafka()
    folder = Folder.find(data)
    state = folder.state()
    return None if state.one_process else Addresses(folder, state.port).kafka_connection()


def _check_kind(of_backup: bool, of_place: bool, place: str) -> None:
    if of_backup != of_place:
        kinds = ("real books", "sandbox data")
        raise Failure(f"The backup holds {kinds[of_backup]}, and {place} is for {kinds[of_place]}.")


@asynccontextmanager
async def _postgres_alone(folder: Folder, sandbox: bool) -> AsyncIterator[Place]:
    with folder.claim(sandbox):
        addresses = Addresses(folder, ports.free_span())
        supervisor = Supervisor(folder, folder.state(), lambda _: None)
        postgres = Postgres(addresses)
        await supervisor.take_over()
        try:
            await asyncio.to_thread(postgres.create_cluster)
            await supervisor.start(postgres.child())
            target = Target({}, {service: addresses.dsn(service) for service in SERVICES}, None)
            yield Place(target, sandbox, has_kafka=(folder.path / "kafka").exists())
        finally:
            await supervisor.stop_all()

"""`counterfoil serve`: runs one service on Kafka, or all five joined directly."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module

import uvloop

from counterfoil.cli.stack.folder import Addresses
from counterfoil.common.bus.direct import DirectTransport
from counterfoil.common.bus.kafka.connecting import admits
from counterfoil.common.bus.kafka.transport import KafkaTransport
from counterfoil.common.bus.transport import Transport
from counterfoil.common.running import serve
from counterfoil.common.service import Builder, Service
from counterfoil.common.settings import Settings
from counterfoil.common.telemetry import logs, tracing


def builder(name: str) -> Builder:
    """Imported by name, so that a process loads only the service that it runs."""
    build: Builder = import_module(f"counterfoil.{name.replace('-', '_')}.app").build
    return build


def serve_alone(name: str) -> None:
    settings = Settings()
    _run(name, [(partial(_admitted, builder(name)), settings)], KafkaTransport(settings))


@asynccontextmanager
async def _admitted(
    build: Builder, settings: Settings, transport: Transport
) -> AsyncIterator[Service]:
    """A service starts without Kafka, but not with credentials that Kafka refuses."""
    await admits(settings.kafka())
    async with build(settings, transport) as service:
        yield service


def serve_together(addresses: Addresses) -> None:
    from counterfoil.cli.stack.services import EVERY, settings_of

    plans = [(builder(name), Settings(**settings_of(name, addresses))) for name in EVERY]
    if addresses.folder.state().simulated:
        plans.append(_sandbox(addresses))
    _run("services", plans, DirectTransport())


def serve_sandbox(addresses: Addresses) -> None:
    build, settings = _sandbox(addresses)
    _run("sandbox", [(build, settings)], KafkaTransport(settings))


def _sandbox(addresses: Addresses) -> tuple[Builder, Settings]:
    from counterfoil.cli.sandbox.app import plan

    return plan(addresses)


def _run(label: str, plans: Sequence[tuple[Builder, Settings]], transport: Transport) -> None:
    logs.configure(label, plans[0][1].log_level)
    tracing.configure(label)
    uvloop.run(serve(plans, transport))

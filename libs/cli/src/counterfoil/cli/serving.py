"""`counterfoil serve`: runs one service on Kafka, or all five joined directly."""

from collections.abc import Mapping
from importlib import import_module

import uvloop

from counterfoil.common.bus.direct import DirectTransport
from counterfoil.common.bus.kafka.transport import KafkaTransport
from counterfoil.common.bus.transport import Transport
from counterfoil.common.running import serve
from counterfoil.common.service import Builder
from counterfoil.common.settings import Settings
from counterfoil.common.telemetry import logs, tracing


def builder(name: str) -> Builder:
    """Imported by name, so that a process loads only the service that it runs."""
    build: Builder = import_module(f"counterfoil.{name.replace('-', '_')}.app").build
    return build


def serve_alone(name: str) -> None:
    settings = Settings()
    _run(name, {name: settings}, KafkaTransport(settings))


def serve_together(settings: Mapping[str, Settings]) -> None:
    _run("services", settings, DirectTransport())


def _run(label: str, services: Mapping[str, Settings], transport: Transport) -> None:
    logs.configure(label, next(iter(services.values())).log_level)
    tracing.configure(label)
    uvloop.run(serve([(builder(name), settings) for name, settings in services.items()], transport))

"""Reads the standard `OTEL_*` variables that the SDK leaves to its user."""

import os
from importlib.metadata import version

from opentelemetry.trace import Tracer

from counterfoil.common.errors import Problem

_PROTOCOL = "http/protobuf"


def chosen_exporters() -> set[str]:
    """None, unless an endpoint or an exporter is named."""
    if _setting("OTEL_SDK_DISABLED") == "true":
        return set()
    has_endpoint = any(_setting(f"OTEL_EXPORTER_OTLP_{of}ENDPOINT") for of in ("TRACES_", ""))
    named = _setting("OTEL_TRACES_EXPORTER") or ("otlp" if has_endpoint else "none")
    chosen = {name.strip() for name in named.split(",")} - {"none", ""}
    if unknown := chosen - {"otlp", "console"}:
        detail = f"OTEL_TRACES_EXPORTER names {min(unknown)!a}. Choose otlp, console or none."
        raise Problem("misconfigured", detail)
    if "otlp" in chosen:
        _check_protocol()
    return chosen


def open_tracer(service: str, exporters: set[str]) -> Tracer:
    """The SDK reads the other variables, and sends the spans that are left as the process exits."""
    # Imported here because the SDK and protobuf add a third of a second to start-up.
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter

    # The standard says that an empty variable is an unset one. The SDK does not always agree.
    for name in [name for name in os.environ if name.startswith("OTEL_") and not _setting(name)]:
        del os.environ[name]
    ours = {"service.name": f"counterfoil-{service}", "service.version": version("counterfoil")}
    provider = TracerProvider(resource=Resource.create(ours).merge(OTELResourceDetector().detect()))
    if "otlp" in exporters:
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    if "console" in exporters:
        lines = ConsoleSpanExporter(formatter=lambda span: span.to_json(indent=None) + "\n")
        provider.add_span_processor(BatchSpanProcessor(lines))
    return provider.get_tracer("counterfoil")


def _check_protocol() -> None:
    names = ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    name = next(filter(_setting, names), None)
    if name and _setting(name) != _PROTOCOL:
        raise Problem(
            "misconfigured",
            f"{name} is {_setting(name)!a}, and Counterfoil sends traces only as {_PROTOCOL}. "
            "Set that, with the collector's HTTP port, usually 4318.",
        )


def _setting(name: str) -> str:
    return os.environ.get(name, "").strip().lower()

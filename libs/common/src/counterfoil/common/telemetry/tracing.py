"""OpenTelemetry traces, carried as W3C `traceparent` strings.

Work is done in batches that mix many traces, so there is no ambient current span. Each item
carries its own traceparent through queues, the outbox and Kafka, and a batch opens one span for
each trace in it. With no collector configured, traceparents pass through and cost nothing.
"""

import random
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache

from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from counterfoil.common.telemetry import exporting

_TRACEPARENT = re.compile(rb"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
_PROPAGATOR = TraceContextTextMapPropagator()

tracer: Tracer | None = None


def configure(service: str) -> None:
    global tracer
    if exporters := exporting.chosen_exporters():
        tracer = exporting.open_tracer(service, exporters)


@lru_cache(maxsize=256)  # a batch's records mostly share one
def read_traceparent(header: bytes | None) -> str:
    """The header if it is well formed, else the empty string, which means no trace."""
    return header.decode() if header and _TRACEPARENT.fullmatch(header) else ""


def new_traceparent() -> str:
    """For work that no request caused. It gets a root span, so the sampler decides on it too."""
    span = start_span("background work", "", SpanKind.INTERNAL)
    if span is None:
        return random_traceparent()
    span.end()
    return traceparent_of(span)


def random_traceparent() -> str:
    return f"00-{random.getrandbits(128):032x}-{random.getrandbits(64):016x}-01"


def start_span(name: str, parent: str, kind: SpanKind) -> Span | None:
    if tracer is None:
        return None
    return tracer.start_span(name, _PROPAGATOR.extract({"traceparent": parent}), kind)


def traceparent_of(span: Span) -> str:
    context = span.get_span_context()
    return f"00-{context.trace_id:032x}-{context.span_id:016x}-{context.trace_flags:02x}"


@contextmanager
def spans(name: str, parents: Iterable[str], kind: SpanKind) -> Iterator[dict[str, str]]:
    """One span under each distinct parent. Yields parent -> child, empty when tracing is off."""
    distinct = set(parents) if tracer else ()
    opened = {parent: span for parent in distinct if (span := start_span(name, parent, kind))}
    try:
        yield {parent: traceparent_of(span) for parent, span in opened.items()}
    except Exception as error:
        for span in opened.values():
            span.set_status(StatusCode.ERROR, type(error).__name__)
        raise
    finally:
        for span in opened.values():
            span.end()

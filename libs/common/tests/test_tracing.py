"""The standard OTEL_* variables, given to a process that makes one span and exits at once."""

import json
import os
import subprocess
import sys

import pytest

from counterfoil.common.errors import Problem
from counterfoil.common.telemetry import exporting
from support.telemetry import collecting

PROGRAM = """
import sys
from counterfoil.common.telemetry import tracing
tracing.configure("ledger")
print(tracing.new_traceparent(), "opentelemetry.sdk" in sys.modules, file=sys.stderr)
"""


@pytest.fixture
def collector():
    with collecting() as collector:
        yield collector


@pytest.fixture
def otel(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)

    def set_variables(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"OTEL_{name}", value)

    monkeypatch.setenv("no_proxy", "*")
    return set_variables


def run():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    traceparent, sdk_loaded = done.stderr.split()  # and no warning
    return traceparent.split("-"), sdk_loaded == "True", done.stdout


def test_the_last_spans_are_sent_at_exit_with_the_headers_and_resource_given(collector, otel):
    otel(
        EXPORTER_OTLP_ENDPOINT=collector.url,
        EXPORTER_OTLP_HEADERS="x-team=pay%20ments",
        RESOURCE_ATTRIBUTES="service.name=books,deployment.environment.name=test",
        BSP_SCHEDULE_DELAY="600000",
        TRACES_SAMPLER="",
    )
    (_, trace, parent, _), _, _ = run()
    ((path, headers, _),), ((resource, span),) = collector.requests, collector.spans
    assert (path, headers["x-team"]) == ("/v1/traces", "pay ments")
    assert (resource["service.name"], resource["deployment.environment.name"]) == ("books", "test")
    assert (span.trace_id.hex(), span.span_id.hex(), span.parent_span_id) == (trace, parent, b"")


def test_spans_can_go_to_an_endpoint_of_their_own_and_to_the_console(collector, otel):
    otel(
        EXPORTER_OTLP_TRACES_ENDPOINT=f"{collector.url}/spans",
        TRACES_EXPORTER="otlp,console",
        SERVICE_NAME="named",
        RESOURCE_ATTRIBUTES="service.name=outranked",
    )
    _, _, printed = run()
    assert json.loads(printed)["name"] == collector.spans[0][1].name
    assert (collector.requests[0][0], collector.spans[0][0]["service.name"]) == ("/spans", "named")


def test_what_the_sampler_drops_is_marked_so_for_the_next_service(collector, otel):
    otel(
        EXPORTER_OTLP_ENDPOINT=collector.url,
        TRACES_SAMPLER="parentbased_traceidratio",
        TRACES_SAMPLER_ARG="0",
    )
    (_, trace, _, flags), _, _ = run()
    assert int(trace, 16) and not int(flags, 16) & 1
    assert collector.spans == []


def test_a_disabled_sdk_is_not_even_loaded_and_ids_are_still_good(collector, otel):
    otel(EXPORTER_OTLP_ENDPOINT=collector.url, SDK_DISABLED="TRUE")
    (_, trace, _, _), sdk_loaded, _ = run()
    assert int(trace, 16) and not sdk_loaded
    assert collector.spans == []


def test_tracing_is_on_only_when_asked_for(otel):
    assert exporting.chosen_exporters() == set()
    otel(TRACES_EXPORTER="otlp")
    assert exporting.chosen_exporters() == {"otlp"}
    otel(TRACES_EXPORTER="none", EXPORTER_OTLP_ENDPOINT="set", EXPORTER_OTLP_PROTOCOL="grpc")
    assert exporting.chosen_exporters() == set()
    otel(TRACES_EXPORTER="", EXPORTER_OTLP_TRACES_PROTOCOL="http/protobuf")
    assert exporting.chosen_exporters() == {"otlp"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("EXPORTER_OTLP_PROTOCOL", "grpc"),
        ("EXPORTER_OTLP_TRACES_PROTOCOL", "http/json"),
        ("TRACES_EXPORTER", "zipkin"),
    ],
)
def test_what_is_not_shipped_is_refused_by_name(otel, name, value):
    otel(**{"TRACES_EXPORTER": "otlp", name: value})
    with pytest.raises(Problem, match=f"OTEL_{name} .*'{value}'"):
        exporting.chosen_exporters()

"""The benchmark's figures are not judged here: a test never depends on the machine's speed."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
import typer

from counterfoil.cli import main
from counterfoil.cli.bench import workloads
from counterfoil.cli.bench.plan import Part, parts_for
from counterfoil.cli.bench.results import Wait
from counterfoil.client import Client
from counterfoil.client.blocking import Twin

CHART = Path(__file__).parents[1] / "scripts" / "chart.py"
BRIEFLY = (
    "--json",
    "--rounds",
    "1",
    "--seconds",
    "1",
    "--steady-seconds",
    "1",
    "--journals",
    "2000",
)


TIMED_AS_RATES = {"import", "export", "verify"}
NOT_ON_A_RUNNING_STACK = {"up", "bench", "serve", "migrate", "provision", "restored", "recover"}


def methods():
    with Client("http://unused", "") as client:
        for name, routes in vars(client).items():
            if isinstance(routes, Twin):
                yield from (f"{name}.{each}" for each in dir(routes) if not each.startswith("_"))


def commands():
    app = typer.Typer()
    for module in main._MODULES:
        app.add_typer(module.app)
    for name, command in typer.main.get_command(app).commands.items():
        if not command.hidden:
            yield from [f"{name} {verb}" for verb in getattr(command, "commands", ())] or [name]


@pytest.fixture
def bench(stack, tmp_path):
    def run(*parts, options=()):
        only = [word for part in parts for word in ("--only", part)]
        arguments = ("bench", *BRIEFLY, *only, *options)
        finished = stack.run(*arguments, seconds=900, XDG_DATA_HOME=str(tmp_path))
        assert finished.returncode == 0, finished.stderr
        assert not list(tmp_path.glob("counterfoil/*"))
        results = json.loads(finished.stdout)
        assert results["journals_verified"] > 10_000
        for rate in results["rates"]:
            assert rate["times_b"] == pytest.approx(rate["per_second"] / rate["b"], 0.01, 0.01)
        return results

    return run


def test_a_part_brings_those_that_it_reads_and_the_long_ones_wait_to_be_named():
    assert parts_for([Part.PAGES, Part.RATES]) == ["rates", "history", "customers", "pages"]
    assert set(Part) - set(parts_for([])) == {"costs", "scale"}


def test_skewed_traffic_favours_a_few_accounts_and_reaches_many():
    traffic = workloads.skewed(1_000_000)
    pairs = [traffic() for _ in range(10_000)]
    assert all(payer != payee for payer, payee in pairs)
    payers = Counter(payer for payer, _ in pairs)
    # By Zipf's law, the busiest thousandth of a million accounts have half of the traffic.
    assert 0.45 < sum(count for _, count in payers.most_common(1000)) / len(pairs) < 0.65
    assert len(payers) > 4000
    assert workloads.account(0) <= min(payers) and max(payers) < workloads.account(1_000_000)


def test_two_slow_waits_in_a_hundred_are_the_99th_percentile():
    assert Wait.of("", [0.001] * 98 + [0.5, 0.9]) == Wait("", 100, 1, 500)


@pytest.mark.long
def test_every_target_is_measured_and_drawn(bench, tmp_path):
    results = bench("rates", "kafka", "latency", "sustained", "rebuild", "idle")
    assert len(results["waits"]) == 5
    assert all(0 < wait["median_ms"] <= wait["p99_ms"] for wait in results["waits"])
    assert results["bytes_by_table"].keys() >= {"entry", "journal", "seal"}
    assert sum(results["bytes_by_table"].values()) == pytest.approx(
        results["bytes_a_journal"], 0.05
    )
    assert min(results["idle"]["mb"].values()) > 20
    (file := tmp_path / "results.json").write_text(json.dumps(results))
    drawn = ElementTree.fromstring(subprocess.check_output([sys.executable, CHART, file]))
    (verify,) = (rate for rate in results["rates"] if rate["name"] == "Verify")
    assert f"{verify['per_second']:,}" in drawn.itertext()


@pytest.mark.long
def test_everything_else_that_a_user_calls_is_timed(bench):
    sizes = ("--file-lines", "2500", "--day-accounts", "1500", "--statement-lines", "1200")
    results = bench("webhooks", "clients", "pages", options=(*sizes, "--crowd", "500"))
    assert {rate["name"].split(":")[0] for rate in results["rates"]} >= {
        "Export to CSV",
        "File of 2,500 payments",
        "Ledger alone",
        "Statement of 1,200 lines",
        "Webhooks alone, replayed",
    }
    timed = {timing["name"] for timing in results["features"]}
    assert {name.partition("(")[0] for name in timed if "(" in name} == set(methods())
    lacking = {c for c in commands() if not any(f"{name} ".startswith(f"{c} ") for name in timed)}
    assert lacking == TIMED_AS_RATES | NOT_ON_A_RUNNING_STACK
    assert {page["name"] for page in results["pages"]} >= {"/", "/payments/…", "/system"}


@pytest.mark.long
def test_the_costs_fall_on_the_processes_that_do_the_work(bench):
    costs = bench(options=("--costs-only", "--seconds", "2"))["costs"]
    each = {cost["name"]: cost for cost in costs["each"]}
    transfer, payment = each["Transfer, in batches"], each["Payment, in batches"]
    assert transfer["bytes"]["payments"] < 50 < 200 < payment["bytes"]["payments"]
    assert 200 < transfer["bytes"]["ledger"] < 1000
    assert 0 < transfer["bytes"]["kafka"] < payment["bytes"]["kafka"]
    used = payment["cpu_microseconds"]
    assert min(used["payments"], used["ledger"], used["postgres"]) > used["customers"]
    assert min(costs["loaded_mb"].values()) > 20


@pytest.mark.long
def test_the_same_rates_are_measured_on_small_books_and_on_large(bench):
    sizes = ("--scale-accounts", "12000", "--scale-journals", "90000")
    small, alone, whole = bench("scale", options=sizes)["scale"]
    assert (small["accounts"], small["journals"]) == (10_000, 10_000)
    assert alone["accounts"] == 12_000 and 90_000 <= alone["journals"] < whole["journals"]
    large = alone["rates"] + whole["rates"]
    assert [rate["name"] for rate in small["rates"]] == [rate["name"] for rate in large]
    assert {rate["b"] for rate in large} == {small["rates"][0]["b"]}
    assert "outbox-relay" in whole["mb"].keys() - alone["mb"].keys()

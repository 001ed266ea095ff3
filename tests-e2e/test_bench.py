import json

import pytest


@pytest.mark.long
def test_the_benchmark_runs_to_a_verified_end_and_clears_up(stack, tmp_path):
    """Its figures are not judged here: a test never depends on the machine's speed."""
    finished = stack.run(
        "bench",
        "--json",
        "--rounds",
        "1",
        "--seconds",
        "1",
        "--journals",
        "2000",
        "--file-lines",
        "2500",
        "--day-accounts",
        "1500",
        "--statement-lines",
        "1200",
        XDG_DATA_HOME=str(tmp_path),
    )
    assert finished.returncode == 0, finished.stderr
    results = json.loads(finished.stdout)
    assert results["journals_verified"] > 10_000
    assert {rate["name"].split(":")[0] for rate in results["rates"]} >= {
        "Verify",
        "Ledger alone",
        "Whole stack",
        "File of 2,500 payments",
        "Statement of 1,200 lines",
    }
    for rate in results["rates"]:
        assert abs(rate["times_b"] - rate["per_second"] / rate["b"]) < 0.05
    timed = {timing["name"] for timing in results["features"]}
    assert timed >= {"Balance on a date", "Refund", "Payouts by the sandbox's bank", "pain.002"}
    assert {page["name"] for page in results["pages"]} >= {"/", "/payments/…", "/system"}
    assert not list(tmp_path.glob("counterfoil/*"))


@pytest.mark.long
def test_the_costs_fall_on_the_processes_that_do_the_work(stack, tmp_path):
    arguments = ("--only", "costs", "--json", "--rounds", "1", "--seconds", "2")
    finished = stack.run("bench", *arguments, XDG_DATA_HOME=str(tmp_path))
    assert finished.returncode == 0, finished.stderr
    results = json.loads(finished.stdout)
    each = {cost["name"]: cost for cost in results["costs"]["each"]}
    transfer, payment = each["Transfer, in batches"], each["Payment, in batches"]
    assert transfer["bytes"]["payments"] < 50 < 200 < payment["bytes"]["payments"]
    assert 300 < transfer["bytes"]["kafka"] < payment["bytes"]["kafka"]
    used = payment["cpu_microseconds"]
    assert min(used["payments"], used["ledger"], used["postgres"]) > used["customers"]
    assert min(results["costs"]["loaded_mb"].values()) > 20

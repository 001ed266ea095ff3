"""One client's times for reports and manual journals."""

import random
from datetime import timedelta
from functools import partial

from counterfoil.cli.bench.history import some_day
from counterfoil.cli.bench.results import Timing
from counterfoil.cli.bench.timing import Case, Request, Stopwatch
from counterfoil.cli.bench.workloads import ACCOUNTS, FLOAT, entry, new_id

_OF_A_DAY = ("trial-balance", "balance-sheet", "float-cover", "fx-exposure", "reserve")


def reports(ledger: Stopwatch) -> list[Timing]:
    def of_a_day(report: str, past: bool) -> Request:
        return f"/v1/reports/{report}{f'?on={some_day()}' if past else ''}", None

    def profit(long: bool) -> Request:
        first = some_day()
        return f"/v1/reports/profit-and-loss?from={first}&to={first + timedelta(364 * long)}", None

    return ledger.compare(
        {
            "reports, of today and of a past day": {r: partial(of_a_day, r) for r in _OF_A_DAY},
            "reports, of a day and of a year": {"profit-and-loss": profit},
        }
    )


def proposals(proposer: Stopwatch, approver: Stopwatch) -> list[Timing]:
    def propose(large: bool) -> Request:
        credits = [entry(code, "credit") for code in random.sample(ACCOUNTS, 999 if large else 1)]
        entries = [entry(FLOAT, "debit", str(len(credits))), *credits]
        return "/v1/proposals", {"id": new_id(), "reason": "A correction", "entries": entries}

    def decide(decision: str, large: bool) -> Request:
        return f"/v1/proposals/{proposer.ask(*propose(large)).json()['id']}/{decision}", {}

    group = "proposals of 2 and 1,000 entries"
    decisions: dict[str, Case] = {d.capitalize(): partial(decide, d) for d in ("approve", "reject")}
    return proposer.compare({group: {"Propose": propose}}) + approver.compare({group: decisions})

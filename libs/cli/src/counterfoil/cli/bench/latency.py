"""How long one client waits, and how long a transfer takes to reach the dashboard under load."""

import asyncio
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from msgspec.json import decode

from counterfoil.cli.bench import baseline, rates
from counterfoil.cli.bench.results import Wait
from counterfoil.cli.bench.rig import PATIENCE, Rig
from counterfoil.cli.bench.workloads import ONE_CLIENT, ONE_PAYER, TRANSFERS, into
from counterfoil.cli.failure import Failure

_WATCHED = "liability.customer.watched.EUR"
# The first is a prime, so that the two do not fall into step.
_MARKS_A_SECOND, _LOOKS_A_SECOND = 101, 50


async def measure(rig: Rig) -> None:
    waits: dict[str, list[float]] = defaultdict(list)
    for _ in rig.rounds():
        await rig.rest()
        async with rig.ledger_alone():
            waits["pgbench, one client"] += await baseline.one_client(rig.stack, rig.plan.seconds)
            waits[f"Ledger alone: {ONE_CLIENT.name}"] += (await rig.drive(ONE_CLIENT)).latencies
        for workload in (ONE_CLIENT, ONE_PAYER):
            await rig.rest()
            waits[f"Whole stack: {workload.name}"] += (await rig.drive(workload)).latencies
    rig.results.waits += [Wait.of(name, seconds) for name, seconds in waits.items()]
    rig.results.waits.append(await _to_dashboard(rig))


async def _to_dashboard(rig: Rig) -> Wait:
    """Single transfers come at a steady half of the full rate, however they are answered."""
    pace = await rates.full_rate(rig, TRANSFERS) / 2
    seconds, probe = rig.plan.seconds * rig.plan.rounds, _Probe()
    await rig.ask("ledger", "POST", "/v1/accounts", {"code": _WATCHED})
    await rig.drive(replace(ONE_CLIENT, traffic=into(_WATCHED)), 0.1)
    await rig.rest()
    marks = replace(TRANSFERS, connections=16, traffic=into(_WATCHED), succeeded=probe.posted)
    bodies = rig.prepare(TRANSFERS, seconds, pace)
    looks = rig.load("readmodel", f"/v1/balances/{_WATCHED}", probe.looks(), probe.saw, "", "GET")
    looking = asyncio.ensure_future(looks.run(1, seconds + PATIENCE, _LOOKS_A_SECOND))
    try:
        both = await asyncio.gather(
            rig.drive(marks, seconds, _MARKS_A_SECOND), rig.send(TRANSFERS, bodies, seconds, pace)
        )
        probe.is_posting = False
        await looking
    finally:
        looking.cancel()
    carried = sum(driven.items for driven in both) / seconds
    return Wait.of(f"Commit to dashboard, at {carried:,.0f} transfers a second", probe.lags())


class _Probe:
    """Some transfers go to one account, and the read model is asked steadily for its version.

    A lag runs from the journal's `recorded_at`, which is just before its commit, to the first
    answer that has it. So it errs on the long side, by up to the time between two looks.
    """

    def __init__(self) -> None:
        self.is_posting = True
        self._recorded: dict[int, float] = {}
        self._versions: list[int] = []
        self._seen_at: list[float] = []

    def posted(self, status: int, body: bytes) -> bool:
        if status == 201:
            journal = decode(body)
            (version,) = (e["version"] for e in journal["entries"] if e["account"] == _WATCHED)
            self._recorded[version] = datetime.fromisoformat(journal["recorded_at"]).timestamp()
        return status == 201

    def saw(self, status: int, body: bytes) -> bool:
        if status == 200:
            self._seen_at.append(time.time())
            self._versions.append(decode(body)["version"])
        return status == 200

    def looks(self) -> Iterator[bytes]:
        while self.is_posting or not self._all_seen():
            yield b""

    def lags(self) -> list[float]:
        if not self._all_seen():
            raise Failure("Some transfers did not reach the dashboard.")
        return [
            self._seen_at[bisect_left(self._versions, version)] - recorded
            for version, recorded in self._recorded.items()
        ]

    def _all_seen(self) -> bool:
        return max(self._versions, default=0) >= max(self._recorded)

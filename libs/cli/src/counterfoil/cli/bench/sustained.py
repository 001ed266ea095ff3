"""The whole stack's rates, by default for longer than the ledger puts off any of its chores.

Clients that send flat out are answered faster than the dashboard follows. These are held back to
its pace, so no backlog grows.
"""

import asyncio
import time
from collections import deque

from counterfoil.cli.bench import rates
from counterfoil.cli.bench.results import Samples
from counterfoil.cli.bench.rig import Driven, Rig
from counterfoil.cli.bench.workloads import Workload

_LOOKS_A_SECOND = 4


async def measure(rig: Rig) -> None:
    """B is taken before and after each workload."""
    seconds, before = rig.plan.steady_seconds, await _baselines(rig)
    for workload in rates.WHOLE:
        driven = await _at_the_pace_of_the_dashboard(rig, workload, seconds)
        rate, drain = await rates.until_shown(rig, driven)
        samples = Samples(rig.say)
        samples.add(f"Sustained for {seconds} s: {workload.name}", rate, drain=drain)
        after = await _baselines(rig)
        samples.b, before = before + after, after
        rig.results.rates += samples.medians()


async def _baselines(rig: Rig) -> list[float]:
    samples = Samples(rig.say)
    for _ in range(rig.plan.rounds):
        await rig.baseline(samples)
    return samples.b


async def _at_the_pace_of_the_dashboard(rig: Rig, workload: Workload, seconds: float) -> Driven:
    """Flat out, except while the dashboard lacks what was acknowledged a second before."""
    load = rig.load_of(workload, rig.prepare(workload, seconds))
    earlier, deadline = rig.journals, time.monotonic() + seconds
    acknowledged: deque[int] = deque(maxlen=_LOOKS_A_SECOND)
    running = asyncio.ensure_future(rig.run(workload, load, seconds))
    try:
        while not running.done():
            acknowledged.append(earlier + len(load.latencies) * workload.items)
            await asyncio.wait([running], timeout=1 / _LOOKS_A_SECOND)
            book = await rig.ask("readmodel", "GET", "/v1/book")
            load.hold(book["journals"] < acknowledged[0] and time.monotonic() < deadline)
        return running.result()
    finally:
        running.cancel()

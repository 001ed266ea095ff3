"""`counterfoil bench`: the parts of a plan, in turn, on a throwaway stack, ending with `verify`."""

import asyncio
import os
import platform
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path

from counterfoil.cli.bench import (
    baseline,
    costs,
    customers,
    days,
    files,
    history,
    kafka,
    latency,
    pages,
    rates,
    scale,
    statements,
    sustained,
    webhooks,
)
from counterfoil.cli.bench.calls import commands, methods
from counterfoil.cli.bench.plan import Part, Plan
from counterfoil.cli.bench.results import Results
from counterfoil.cli.bench.rig import Rig
from counterfoil.cli.bench.workloads import ACCOUNTS, FLOAT
from counterfoil.cli.failure import Failure
from counterfoil.cli.stack import ports
from counterfoil.cli.stack.folder import Folder
from counterfoil.cli.stack.running import running
from counterfoil.cli.target import Target
from counterfoil.cli.verify.audit import verify

_PARTS: dict[Part, Callable[[Rig], Awaitable[None]]] = {
    Part.RATES: rates.measure,
    Part.KAFKA: kafka.measure,
    Part.LATENCY: latency.measure,
    Part.SUSTAINED: sustained.measure,
    Part.REBUILD: history.rebuild,
    Part.IDLE: costs.idle,
    Part.COSTS: costs.measure,
    Part.FILES: files.measure,
    Part.HISTORY: history.measure,
    Part.CUSTOMERS: customers.measure,
    Part.WEBHOOKS: webhooks.measure,
    Part.STATEMENTS: statements.measure,
    Part.DAYS: days.measure,
    Part.FEATURES: methods.measure,
    Part.CLIENTS: commands.measure,
    Part.PAGES: pages.measure,
    Part.SCALE: scale.measure,
}


async def bench(plan: Plan, say: Callable[[str], None], show: Callable[[Results], None]) -> None:
    """Once the stack has started, `show` gets what was measured, however the run ends."""
    # Not /tmp, which is often in memory, where a flush would cost nothing.
    parent = Folder.default(sandbox=True).path.parent
    parent.mkdir(parents=True, exist_ok=True)
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    with tempfile.TemporaryDirectory(prefix="bench-", dir=parent) as path:
        results = Results(machine, round(baseline.flush_milliseconds(parent), 3))
        say("Starting a stack of its own")
        async with running(
            Folder(Path(path)),
            ports.free_span(),
            sandbox=True,
            one_process=False,
            simulate=Part.FEATURES in plan.parts,
            say=lambda _: None,
        ) as stack:
            target = Target.local(stack.addresses, "bench")
            try:
                async with target.session() as api:
                    await _run(Rig(stack, target, api, plan, results, say))
            finally:
                show(results)


async def _run(rig: Rig) -> None:
    await asyncio.gather(baseline.prepare(rig.stack), _open_books(rig))
    for part in rig.plan.parts:
        await rig.rest()
        rig.say(part.capitalize())
        await _PARTS[part](rig)
    rig.say("Verifying")
    report = await verify(rig.target, 60)
    if report.faults:
        raise Failure(f"The books failed their audit: {report.first_faults[0]}")
    rig.results.journals_verified = report.journals


async def _open_books(rig: Rig) -> None:
    for code in (FLOAT, history.SMALL, history.LARGE):
        await rig.ask("ledger", "POST", "/v1/accounts", {"code": code})
    await rig.open_accounts(ACCOUNTS)

"""The write rates on small books with even traffic, and then on large ones with skewed traffic.

The books are filled through the batch route with the relay stopped, which is the quickest way, and
the ledger alone is timed before the other services catch up. So a run that is stopped early still
has the ledger's figures. Nothing is vacuumed or checkpointed for it, nor is a vacuum waited for.
B is taken on the small books only: PostgreSQL's work on the large would lower it.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from counterfoil.cli.bench import rates, usage
from counterfoil.cli.bench.results import Samples, Stage
from counterfoil.cli.bench.rig import Rig
from counterfoil.cli.bench.workloads import (
    ACCOUNTS,
    TRANSFER_BATCHES,
    TRANSFERS,
    Workload,
    account,
    skewed,
)

_ALONE = (TRANSFERS, TRANSFER_BATCHES)
_SAID_EVERY = 500_000


async def measure(rig: Rig) -> None:
    b = await _before(rig)
    accounts = rig.plan.scale_accounts
    traffic = skewed(accounts)
    async with rig.ledger_alone():
        rig.say(f"Opening and funding {accounts:,} accounts")
        await rig.open_accounts(map(account, range(len(ACCOUNTS), accounts)))
        await _fill(rig, replace(TRANSFER_BATCHES, traffic=traffic))
        alone = [replace(workload, traffic=traffic) for workload in _ALONE]
        await _after(rig, b, "Large books, ledger alone", rates.alone, alone)
        rig.say("The other services are catching up")
    whole = [replace(workload, traffic=traffic) for workload in rates.WHOLE]
    await _after(rig, b, "Large books, whole stack", rates.whole, whole)


async def _before(rig: Rig) -> list[float]:
    """Gives B."""
    samples, journals = Samples(rig.say), rig.journals
    for _ in rig.rounds():
        async with rig.ledger_alone():
            await rig.baseline(samples)
            await rates.alone(rig, samples, _ALONE)
        await rates.whole(rig, samples, rates.WHOLE)
    stage = Stage("Small books", len(ACCOUNTS), journals, samples.medians(), usage.memory(rig))
    _record(rig, stage)
    return samples.b


async def _fill(rig: Rig, workload: Workload) -> None:
    while (missing := rig.plan.scale_journals - rig.journals) > 0:
        batches = range(0, min(missing, _SAID_EVERY), workload.items)
        sent = await rig.send(workload, (workload.request() for _ in batches))
        rig.say(f"  {rig.journals:,} journals, at {sent.items / sent.seconds:,.0f} a second")


async def _after(
    rig: Rig,
    b: list[float],
    name: str,
    time_each: Callable[[Rig, Samples, Sequence[Workload]], Awaitable[None]],
    each: Sequence[Workload],
) -> None:
    samples, journals = Samples(rig.say), rig.journals
    samples.b = b
    for _ in rig.rounds():
        await time_each(rig, samples, each)
    accounts = rig.plan.scale_accounts
    _record(rig, Stage(name, accounts, journals, samples.medians(), usage.memory(rig)))


def _record(rig: Rig, stage: Stage) -> None:
    rig.results.scale.append(stage)
    rig.say(f"{stage.name}, {stage.accounts:,} accounts and {stage.journals:,} journals")
    for rate in stage.rates:
        rig.say(f"  {rate.name}: {rate.per_second:,} a second, {rate.times_b:.2f} B")
    rig.say(f"  MB: {', '.join(f'{name} {mb}' for name, mb in stage.mb.items())}")

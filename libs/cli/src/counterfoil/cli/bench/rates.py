"""Transfers and payments a second.

"Ledger alone" has tokens checked and the outbox written, with the relay stopped so that the other
services idle. "Whole stack" counts a transfer or payment only once it is sealed, is in the daily
totals, and the read model shows it.
"""

from collections import Counter
from collections.abc import Iterable

from counterfoil.cli.bench import usage, workloads
from counterfoil.cli.bench.results import Samples
from counterfoil.cli.bench.rig import Driven, Rig
from counterfoil.cli.bench.workloads import Workload

ALONE = (workloads.TRANSFERS, workloads.HOT_ACCOUNT, workloads.TRANSFER_BATCHES)
_TRANSFERS = (workloads.TRANSFERS, workloads.TRANSFER_BATCHES)
_PAYMENTS = (workloads.PAYMENTS, workloads.PAYMENT_BATCHES)
WHOLE = (*_TRANSFERS, *_PAYMENTS)


async def measure(rig: Rig) -> None:
    """Storage is counted over the transfers. A payment's journal also names its payment."""
    samples, grown, journals = Samples(rig.say), Counter[str](), 0
    for _ in rig.rounds():
        before, posted = await usage.tables(rig, "ledger"), rig.journals
        async with rig.ledger_alone():
            await rig.baseline(samples)
            await alone(rig, samples, ALONE)
        await whole(rig, samples, _TRANSFERS)
        await rig.rest()
        grown += await usage.tables(rig, "ledger") - before
        journals += rig.journals - posted
        await whole(rig, samples, _PAYMENTS)
        await rig.rest()
    rig.results.rates += samples.medians()
    rig.results.bytes_a_journal = round(grown.total() / journals)
    rig.results.bytes_by_table = {t: round(size / journals) for t, size in grown.most_common()}


async def alone(rig: Rig, samples: Samples, each: Iterable[Workload]) -> None:
    for workload in each:
        await rig.rest()
        driven = await rig.drive(workload)
        samples.add(f"Ledger alone: {workload.name}", driven.items / driven.seconds)


async def whole(rig: Rig, samples: Samples, each: Iterable[Workload]) -> None:
    for workload in each:
        rate, drain = await _one_round(rig, workload)
        samples.add(_whole_name(workload), rate, drain=drain)


async def full_rate(rig: Rig, workload: Workload) -> float:
    """The whole stack's, as this run found it or else from one round."""
    found = {rate.name: rate.per_second for rate in rig.results.rates}
    return found.get(_whole_name(workload)) or (await _one_round(rig, workload))[0]


async def until_shown(rig: Rig, driven: Driven) -> tuple[float, float]:
    """The rate until all is shown, sealed and totalled, and the seconds until it was shown."""
    drain = await rig.until_shown()
    return driven.items / (driven.seconds + drain + await rig.do_chores()), drain


async def _one_round(rig: Rig, workload: Workload) -> tuple[float, float]:
    await rig.rest()
    return await until_shown(rig, await rig.drive(workload))


def _whole_name(workload: Workload) -> str:
    return f"Whole stack: {workload.name}"

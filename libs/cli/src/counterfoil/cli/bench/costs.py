"""What each process costs when idle, and for a transfer or payment until it is sealed and shown."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field

from counterfoil.cli.bench import usage, workloads
from counterfoil.cli.bench.results import Cost, Costs, Idle, Samples
from counterfoil.cli.bench.rig import PATIENCE, Rig
from counterfoil.cli.bench.usage import PROCESSES
from counterfoil.cli.bench.workloads import Workload
from counterfoil.common.database import connected

_WITH_TABLES = ("ledger", "payments", "readmodel")
_STORES = (*_WITH_TABLES, "wal", "kafka")
_MEASURED = {
    "Transfer, one client": workloads.ONE_CLIENT,
    "Transfer, 64 clients": workloads.TRANSFERS,
    "Transfer, in batches": workloads.TRANSFER_BATCHES,
    "Payment, one client": workloads.ONE_PAYER,
    "Payment, 64 clients": workloads.PAYMENTS,
    "Payment, in batches": workloads.PAYMENT_BATCHES,
}


@dataclass
class _Totals:
    count: int = 0
    seconds: float = 0
    cpu: Counter[str] = field(default_factory=Counter)
    written: Counter[str] = field(default_factory=Counter)

    async def carry(self, rig: Rig, workload: Workload) -> None:
        bodies = rig.prepare(workload, rig.plan.seconds)
        self.written.subtract(await _bytes(rig))
        self.cpu.subtract(usage.cpu(rig))
        began = time.perf_counter()
        self.count += (await rig.send(workload, bodies, rig.plan.seconds)).items
        await rig.rest()
        self.seconds += time.perf_counter() - began
        self.cpu.update(usage.cpu(rig))
        self.written.update(await _bytes(rig))

    def each(self, name: str, idle_percent: dict[str, float]) -> Cost:
        beyond = {p: self.cpu[p] - idle_percent[p] * 10_000 * self.seconds for p in PROCESSES}
        return Cost(
            name,
            self.count,
            {process: max(round(used / self.count), 0) for process, used in beyond.items()},
            {store: round(self.written[store] / self.count) for store in _STORES},
        )


async def measure(rig: Rig) -> None:
    idle_mb, loaded_mb = usage.memory(rig), Counter[str]()
    await rig.baseline(Samples(rig.say))
    rig.say("Warming up")
    for workload in (workloads.TRANSFER_BATCHES, workloads.PAYMENTS):
        await _Totals().carry(rig, workload)
    totals = {name: _Totals() for name in _MEASURED}
    for _ in rig.rounds():
        for name, total in totals.items():
            await total.carry(rig, _MEASURED[name])
            loaded_mb |= Counter(usage.memory(rig))
    rig.say("Idling")
    percent = await _idle_percent(rig)
    each = [total.each(name, percent) for name, total in totals.items()]
    rig.results.costs = Costs(each, percent, idle_mb, dict(loaded_mb))


async def idle(rig: Rig) -> None:
    rig.results.idle = Idle(await _idle_percent(rig), usage.memory(rig))


async def _idle_percent(rig: Rig) -> dict[str, float]:
    """Of a core, over as long as all the rounds together."""
    seconds = rig.plan.seconds * rig.plan.rounds
    # Or what a load has left to do would count as idling.
    await rig.rest()
    async with connected(rig.addresses.dsn("postgres"), "public") as admin:
        await admin.execute("VACUUM ANALYZE", timeout=PATIENCE)
        await admin.execute("CHECKPOINT", timeout=PATIENCE)
    await asyncio.sleep(seconds / 2)
    before, began = usage.cpu(rig), time.perf_counter()
    await asyncio.sleep(seconds)
    after, took = usage.cpu(rig), time.perf_counter() - began
    return {name: round((after[name] - before[name]) / took / 10_000, 1) for name in PROCESSES}


async def _bytes(rig: Rig) -> dict[str, int]:
    sizes = {service: (await usage.tables(rig, service)).total() for service in _WITH_TABLES}
    async with connected(rig.addresses.dsn("postgres"), "public") as admin:
        wal = await admin.fetchval("SELECT (pg_current_wal_lsn() - '0/0')::bigint")
    segments = rig.folder.glob("kafka/records/[!_]*/*.log")
    return sizes | {"wal": wal, "kafka": sum(segment.stat().st_size for segment in segments)}

"""What a transfer and a payment cost each process, from the request until sealed and shown."""

import asyncio
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from counterfoil.cli.bench import workloads
from counterfoil.cli.bench.workloads import Workload
from counterfoil.cli.failure import Failure
from counterfoil.cli.stack.folder import Addresses
from counterfoil.cli.stack.services import EVERY
from counterfoil.common.database import connected

PROCESSES = (*EVERY, "postgres", "kafka")
_STORES = ("ledger", "payments", "readmodel", "wal", "kafka")
_MEASURED = {
    "Transfer, one client": workloads.ONE_CLIENT,
    "Transfer, 64 clients": workloads.TRANSFERS,
    "Transfer, in batches": workloads.TRANSFER_BATCHES,
    "Payment, one client": workloads.ONE_PAYER,
    "Payment, 64 clients": workloads.PAYMENTS,
    "Payment, in batches": workloads.PAYMENT_BATCHES,
}
# PostgreSQL's processes share their buffers, which would otherwise count once for each.
_MEMORY = "pss" if sys.platform == "linux" else "uss"


@dataclass
class Cost:
    """Of one transfer or payment, beyond what the idle stack would have used in that time."""

    name: str
    count: int
    cpu_microseconds: dict[str, int]
    # Tables with their indexes, by service; the write-ahead log; and Kafka's records.
    bytes: dict[str, int]


@dataclass
class Costs:
    each: list[Cost]
    idle_percent_of_a_core: dict[str, float]
    idle_mb: dict[str, int]
    # The most that was seen at the end of a workload.
    loaded_mb: dict[str, int]


@dataclass
class _Totals:
    count: int = 0
    seconds: float = 0
    cpu: Counter[str] = field(default_factory=Counter)
    written: Counter[str] = field(default_factory=Counter)

    def each(self, name: str, idle_percent: dict[str, float]) -> Cost:
        beyond = {p: self.cpu[p] - idle_percent[p] * 10_000 * self.seconds for p in PROCESSES}
        return Cost(
            name,
            self.count,
            {process: max(round(used / self.count), 0) for process, used in beyond.items()},
            {store: round(self.written[store] / self.count) for store in _STORES},
        )


async def measure(
    addresses: Addresses,
    carry: Callable[[Workload], Awaitable[int]],
    rounds: int,
    idle_seconds: int,
    say: Callable[[str], None],
) -> Costs:
    """`carry` sends a workload, waits until it has settled, and says how many it sent."""
    idle_mb = _memory(addresses)
    say("Warming up")
    for workload in (workloads.TRANSFER_BATCHES, workloads.PAYMENTS):
        await carry(workload)
    totals = {name: _Totals() for name in _MEASURED}
    loaded_mb: Counter[str] = Counter()
    for number in range(1, rounds + 1):
        say(f"Round {number} of {rounds}")
        for name, total in totals.items():
            total.written.subtract(await _bytes(addresses))
            total.cpu.subtract(_cpu(addresses))
            began = time.perf_counter()
            total.count += await carry(_MEASURED[name])
            total.seconds += time.perf_counter() - began
            total.cpu.update(_cpu(addresses))
            total.written.update(await _bytes(addresses))
            loaded_mb |= _memory(addresses)
    say("Idling")
    idle = await _idle(addresses, idle_seconds)
    each = [total.each(name, idle) for name, total in totals.items()]
    return Costs(each, idle, dict(idle_mb), dict(loaded_mb))


async def _idle(addresses: Addresses, seconds: int) -> dict[str, float]:
    async with connected(addresses.dsn("postgres"), "public") as admin:
        # Or what the load has left to do would count as idling.
        await admin.execute("VACUUM ANALYZE", timeout=600)
        await admin.execute("CHECKPOINT", timeout=600)
    await asyncio.sleep(seconds / 2)
    before, began = _cpu(addresses), time.perf_counter()
    await asyncio.sleep(seconds)
    after, took = _cpu(addresses), time.perf_counter() - began
    return {name: round((after[name] - before[name]) / took / 10_000, 1) for name in PROCESSES}


def _families(addresses: Addresses) -> list[tuple[str, psutil.Process]]:
    state, found = addresses.folder.state(), []
    for name in PROCESSES:
        if (process := state.process(name)) is None:
            raise Failure(f"{name} has stopped.")
        found += [(name, each) for each in (process, *process.children(recursive=True))]
    return found


def _cpu(addresses: Addresses) -> Counter[str]:
    """Microseconds so far, with those of children that have ended."""
    used: Counter[str] = Counter()
    for name, process in _families(addresses):
        with suppress(psutil.NoSuchProcess):
            spent = process.cpu_times()
            seconds = spent.user + spent.system + spent.children_user + spent.children_system
            used[name] += round(seconds * 1_000_000)
    return used


def _memory(addresses: Addresses) -> Counter[str]:
    held: Counter[str] = Counter()
    for name, process in _families(addresses):
        with suppress(psutil.NoSuchProcess):
            held[name] += getattr(process.memory_full_info(), _MEMORY)
    return Counter({name: size >> 20 for name, size in held.items()})


async def _bytes(addresses: Addresses) -> dict[str, int]:
    async with connected(addresses.dsn("postgres"), "public") as admin:
        # An outbox is left out: its rows are deleted, and their space is used again.
        rows = await admin.fetch(
            """
            SELECT nspname::text, sum(pg_total_relation_size(c.oid))::bigint
            FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
            WHERE relkind = 'r' AND relname <> 'outbox'
              AND nspname IN ('ledger', 'payments', 'readmodel')
            GROUP BY nspname
            UNION ALL SELECT 'wal', (pg_current_wal_lsn() - '0/0')::bigint
            """
        )
    segments = addresses.folder.path.glob("kafka/records/[!_]*/*.log")
    return {row[0]: row[1] for row in rows} | {"kafka": sum(s.stat().st_size for s in segments)}

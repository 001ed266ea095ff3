"""What the stack's processes and commands use: time, CPU, memory and disk."""

import asyncio
import os
import sys
import time
from collections import Counter
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass

import psutil

from counterfoil.cli.bench.processes import cpu_seconds, family
from counterfoil.cli.bench.rig import Rig
from counterfoil.cli.failure import Failure
from counterfoil.cli.stack.services import EVERY
from counterfoil.common.database import connected

PROCESSES = (*EVERY, "postgres", "kafka")
# PostgreSQL's processes share their buffers, which would otherwise count once for each.
_SHARED_ONCE = "pss" if sys.platform == "linux" else "uss"


@dataclass
class Watched:
    seconds: float
    peak_mb: int


async def watch(process: psutil.Process, work: Awaitable[object]) -> Watched:
    """How long the work took, and the most that the process held meanwhile."""
    began, peak, working = time.perf_counter(), 0, asyncio.ensure_future(work)
    try:
        while not working.done():
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            await asyncio.wait([working], timeout=0.05)
    finally:
        working.cancel()
    working.result()
    return Watched(time.perf_counter() - began, peak >> 20)


async def command(rig: Rig, *arguments: str) -> Watched:
    """Runs `counterfoil` on the rig's stack. Its time includes its start."""
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "counterfoil.cli", *arguments),
        env=os.environ | {"COUNTERFOIL_DATA": str(rig.folder)},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output = asyncio.ensure_future(process.communicate())
    try:
        ran = await watch(psutil.Process(process.pid), output)
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        raise Failure(f"counterfoil {arguments[0]} failed: {output.result()[0].decode()[-500:]}")
    return ran


def cpu(rig: Rig) -> Counter[str]:
    """Microseconds so far."""
    return Counter({name: round(cpu_seconds(rig.process(name)) * 1_000_000) for name in PROCESSES})


def memory(rig: Rig) -> dict[str, int]:
    """Resident megabytes, of those that are running."""
    state, held = rig.addresses.folder.state(), Counter[str]()
    for name in PROCESSES:
        for process in family(first) if (first := state.process(name)) else ():
            with suppress(psutil.NoSuchProcess):
                kind = _SHARED_ONCE if name == "postgres" else "rss"
                held[name] += getattr(process.memory_full_info(), kind)
    return {name: size >> 20 for name, size in held.items()}


async def tables(rig: Rig, service: str) -> Counter[str]:
    """The bytes of each with its indexes, but for the outbox, whose space is used again."""
    async with connected(rig.target.dsn(service), service) as connection:
        rows = await connection.fetch(
            """
            SELECT relname::text, pg_total_relation_size(oid) FROM pg_class
            WHERE relnamespace = $1::text::regnamespace AND relkind = 'r' AND relname <> 'outbox'
            """,
            service,
        )
    return Counter({row[0]: row[1] for row in rows})

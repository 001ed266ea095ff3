"""Imports a long history, as a user would, and measures the import and the audit of it."""

import asyncio
import random
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import psutil

from counterfoil.cli.bench.workloads import ACCOUNTS
from counterfoil.cli.failure import Failure

SMALL, LARGE = "asset.float.small.EUR", "asset.float.large.EUR"
SMALL_ENTRIES = 1000
FIRST_DAY, DAYS = date(2020, 1, 1), 1000


@dataclass
class Cost:
    seconds: float
    peak_mb: int


def write_file(path: Path, journals: int) -> None:
    """All but a thousand are on one account. They span 1,000 days, and one in ten is backdated."""
    small_every = journals // SMALL_ENTRIES + 1
    total = journals + SMALL_ENTRIES
    with path.open("w") as file:
        file.write("date,debit,credit,amount\n")
        for number in range(total):
            today = number * DAYS // total
            day = FIRST_DAY + timedelta(
                random.randint(0, today) if random.random() < 0.1 else today
            )
            small = number % small_every == 0 and number // small_every < SMALL_ENTRIES
            amount = f"{random.randint(1, 999)}.{random.randrange(100):02}"
            file.write(f"{day},{SMALL if small else LARGE},{random.choice(ACCOUNTS)},{amount}\n")


async def command(folder: Path, *arguments: str) -> Cost:
    began, peak = time.perf_counter(), 0
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "counterfoil.cli", *arguments, "--data", str(folder)),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output = asyncio.ensure_future(process.communicate())
    while not output.done():
        with suppress(psutil.Error):
            peak = max(peak, psutil.Process(process.pid).memory_info().rss)
        await asyncio.wait([output], timeout=0.05)
    if process.returncode:
        raise Failure(f"counterfoil {arguments[0]} failed: {output.result()[0].decode()[-500:]}")
    return Cost(time.perf_counter() - began, peak // 2**20)

"""B, the baseline: pgbench's own debit and credit test, on the same server, with durability on."""

import asyncio
import os
import re
import statistics
import tempfile
import time
from pathlib import Path

from counterfoil.cli.failure import Failure
from counterfoil.cli.stack.ports import HOST
from counterfoil.cli.stack.running import Stack


async def prepare(stack: Stack) -> None:
    await _pgbench(stack, "--initialize", "--scale=10", "--quiet")


async def rate(stack: Stack, seconds: int) -> float:
    output = await _pgbench(stack, "-M", "prepared", "-c", "4", "-j", "2", "-T", str(seconds))
    return float(re.findall(r"tps = ([\d.]+)", output)[0])


async def one_client(stack: Stack, seconds: int) -> list[float]:
    """The seconds that each transaction took."""
    folder = stack.addresses.folder.path
    await _pgbench(stack, "-M", "prepared", "-T", str(seconds), "-l", f"--log-prefix={folder}/one")
    (log,) = folder.glob("one.*")
    microseconds = [int(line.split()[2]) for line in log.read_text().splitlines()]
    log.unlink()
    return [each / 1_000_000 for each in microseconds]


def flush_milliseconds(folder: Path) -> float:
    """The median time to make one 8 kB page durable on this disk."""
    times = []
    with tempfile.TemporaryFile(dir=folder) as file:
        for _ in range(101):
            began = time.perf_counter()
            os.pwrite(file.fileno(), bytes(8192), 0)
            os.fsync(file.fileno())
            times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


async def _pgbench(stack: Stack, *arguments: str) -> str:
    server = ("-h", HOST, "-p", str(stack.addresses.port("postgres")), "-U", "postgres")
    process = await asyncio.create_subprocess_exec(
        stack.postgres.bin / "pgbench",
        *(*server, *arguments, "postgres"),
        env={"PGPASSWORD": stack.addresses.folder.passwords["postgres"], "LC_ALL": "C"},
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
    )
    output = (await process.communicate())[0].decode()
    if process.returncode:
        raise Failure(f"pgbench failed: {output.strip().splitlines()[-1]}")
    return output

"""A process and its children, taken as one."""

import asyncio
from contextlib import suppress

import psutil

from counterfoil.cli.failure import Failure

# The share of a core below which a process is quiet, and the longest wait for that.
_QUIET, _MOST_SECONDS = 0.1, 600


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def cpu_seconds(process: psutil.Process) -> float:
    """So far, with those of children that have ended."""
    seconds = 0.0
    for member in family(process):
        with suppress(psutil.NoSuchProcess):
            spent = member.cpu_times()
            seconds += spent.user + spent.system + spent.children_user + spent.children_system
    return seconds


async def until_quiet(process: psutil.Process) -> None:
    for _ in range(_MOST_SECONDS):
        before = cpu_seconds(process)
        await asyncio.sleep(1)
        if cpu_seconds(process) - before < _QUIET:
            return
    raise Failure(f"{process.name()} was still busy {_MOST_SECONDS} seconds after the load.")

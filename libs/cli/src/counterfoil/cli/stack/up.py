"""`counterfoil up`: the local stack in the foreground."""

import asyncio
import signal
import time
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from counterfoil.cli import tokens
from counterfoil.cli.stack import services
from counterfoil.cli.stack.folder import SERVICES, Folder
from counterfoil.cli.stack.ports import SANDBOX
from counterfoil.cli.stack.running import running
from counterfoil.cli.stack.supervisor import Child
from counterfoil.common.telemetry import exporting


def say(line: str) -> None:
    # With the terminal gone there is nobody to tell, and the stack must still be stopped.
    with suppress(OSError):
        print(line, flush=True)


async def until_signalled(work: Coroutine[Any, Any, None]) -> bool:
    """Cancel the work, once, on a signal. Say whether it ran to its end instead."""
    task = asyncio.create_task(work)

    def stop() -> None:
        if not task.cancelling():
            task.cancel()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            asyncio.get_running_loop().add_signal_handler(number, stop)
    with suppress(asyncio.CancelledError):
        await task
    return not task.cancelled()


async def up(
    folder: Folder, port: int, *, one_process: bool, sandbox: bool, demo: bool, rails_apart: bool
) -> None:
    began = time.monotonic()
    exporting.chosen_exporters()  # a bad setting is said here, and not in five logs
    async with running(
        folder,
        port,
        sandbox=sandbox,
        one_process=one_process,
        say=say,
        simulate=sandbox,
        rails_apart=rails_apart,
    ) as stack:
        if demo:
            arguments = ["drive-demo", "--data", str(folder.path)]
            await stack.supervisor.start(Child("demo", partial(services.spawn, arguments, {})))
        say(f"\nCounterfoil is ready, after {time.monotonic() - began:.1f} s. Ctrl-C stops it.\n")
        for service in SERVICES:
            say(f"  {service:<10} {stack.addresses.url(service)}")
        if sandbox:
            say(f"  {SANDBOX:<10} {stack.addresses.url(SANDBOX)}")
        say(f"  {'data':<10} {folder.path}\n")
        say(f"Dashboard: {tokens.dashboard_link(folder.path, stack.addresses.url('readmodel'))}")
        try:
            await asyncio.Event().wait()
        finally:
            say("Stopping")

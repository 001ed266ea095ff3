"""Runs the audit for the command line, with progress bars on a terminal."""

import asyncio
import sys
import time
from pathlib import Path

import msgspec
from rich.console import Console
from rich.progress import Progress, TaskID

from counterfoil.cli.failure import Failure
from counterfoil.cli.target import Target
from counterfoil.cli.verify.audit import Report, verify
from counterfoil.common.database import FAULTS, connected
from counterfoil.common.telemetry.statuses import Head
from counterfoil.ledger.status import record_audit


def run(target: Target, wait: float, head_file: Path | None, alone: bool = False) -> Report:
    head = _read_head(head_file) if head_file else None
    began = time.monotonic()
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        tasks: dict[str, TaskID] = {}

        def show(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        report = asyncio.run(verify(target, wait, head, show, alone))
    asyncio.run(_record(target, report, time.monotonic() - began))
    return report


async def _record(target: Target, report: Report, seconds: float) -> None:
    """An audit of a standby, or by a role that may only read, is as good as any."""
    try:
        async with connected(target.dsn("ledger"), "ledger", statement_timeout="5s") as connection:
            await record_audit(connection, seconds, report.accounts, report.journals, report.faults)
    except FAULTS as error:
        print(f"The console and the metrics will not show this audit: {error}", file=sys.stderr)


def _read_head(file: Path) -> Head:
    try:
        return msgspec.json.decode(file.read_text(encoding="utf-8-sig"), type=Head)
    except ValueError as error:
        raise Failure(f"{file} is not a head from `counterfoil seal`: {error}") from None

"""Runs the audit for the command line, with progress bars on a terminal."""

import asyncio
from pathlib import Path

import msgspec
from rich.console import Console
from rich.progress import Progress, TaskID

from counterfoil.cli.failure import Failure
from counterfoil.cli.target import Target
from counterfoil.cli.verify.audit import Report, verify
from counterfoil.ledger.proof.model import Head


def run(target: Target, wait: float, head_file: Path | None) -> Report:
    head = _read_head(head_file) if head_file else None
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        tasks: dict[str, TaskID] = {}

        def show(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
            bars.update(tasks[stage], completed=done, total=total)

        return asyncio.run(verify(target, wait, head, show))


def _read_head(file: Path) -> Head:
    try:
        return msgspec.json.decode(file.read_text(encoding="utf-8-sig"), type=Head)
    except ValueError as error:
        raise Failure(f"{file} is not a head from `counterfoil seal`: {error}") from None

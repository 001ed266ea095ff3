"""`counterfoil verify`: the books on their own, then each service against the others."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime

from counterfoil.cli.target import Target
from counterfoil.cli.verify import agreement
from counterfoil.common.database import Connection, reading
from counterfoil.ledger import audit as ledger
from counterfoil.ledger.proof.model import Head
from counterfoil.readmodel import audit as readmodel
from counterfoil.readmodel import freshness

_FAULTS_KEPT = 100


@dataclass
class Findings:
    count: int = 0
    first: list[str] = field(default_factory=list)

    async def collect(self, faults: AsyncIterator[str]) -> None:
        async for fault in faults:
            self.count += 1
            if len(self.first) < _FAULTS_KEPT:
                self.first.append(fault)


@dataclass
class Report:
    accounts: int
    journals: int
    faults: int
    first_faults: list[str]


async def verify(
    target: Target,
    wait: float,
    head: Head | None = None,
    progress: ledger.Progress = lambda *_: None,
) -> Report:
    """`wait` is how long what was written before this call may take to settle."""
    books = Findings()
    async with _snapshot(target, "ledger") as snapshot:
        ((since, accounts, journals),) = await snapshot.fetch(
            "SELECT now(), (SELECT count(*) FROM account), (SELECT count(*) FROM journal)"
        )
        await books.collect(ledger.faults(snapshot, head, progress))
    deadline = time.monotonic() + wait
    progress("Services", 0, 1)
    while True:
        # Comparing is dear, so first let the read model say that it has come this far.
        await until_fresh(target, deadline)
        last_try = time.monotonic() >= deadline
        others = await _compare(target, since)
        if not others.count or books.count or last_try:
            return Report(
                accounts, journals, books.count + others.count, books.first + others.first
            )


async def until_fresh(target: Target, deadline: float) -> bool:
    """Whether the read model came to hold all that was committed before this call."""
    async with reading(target.dsn("readmodel"), "readmodel") as connection:
        now = await connection.fetchval("SELECT now()")
        while time.monotonic() < deadline:
            as_of = (await freshness.read(connection)).as_of
            if as_of and as_of >= now:
                return True
            await asyncio.sleep(0.05)
    return False


async def _compare(target: Target, since: datetime) -> Findings:
    findings = Findings()
    async with AsyncExitStack() as stack:
        taken = {
            service: await stack.enter_async_context(_snapshot(target, service))
            for service in ("readmodel", "customers", "payments", "ledger")
        }
        await findings.collect(readmodel.faults(taken["readmodel"]))
        await findings.collect(agreement.faults(agreement.Snapshots(**taken, since=since)))
    return findings


@asynccontextmanager
async def _snapshot(target: Target, service: str) -> AsyncIterator[Connection]:
    session = {"work_mem": "64MB", "cursor_tuple_fraction": "1"}
    async with (
        reading(target.dsn(service), service, **session) as connection,
        connection.transaction(isolation="repeatable_read", readonly=True),
    ):
        await connection.execute("SELECT")  # the first statement is what fixes the snapshot
        yield connection

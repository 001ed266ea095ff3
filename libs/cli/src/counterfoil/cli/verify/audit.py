"""`counterfoil verify`: the books on their own, then each service against the others."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Coroutine, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from datetime import datetime

from counterfoil.cli.failure import Failure
from counterfoil.cli.target import Target
from counterfoil.cli.verify import agreement, clearing, stranded
from counterfoil.common.database import FAULTS, Connection, reading
from counterfoil.common.errors import Problem
from counterfoil.common.telemetry.statuses import Head
from counterfoil.ledger import audit as ledger
from counterfoil.ledger.books import read_books
from counterfoil.payments.payments import abandoned
from counterfoil.readmodel import audit as readmodel
from counterfoil.readmodel import freshness, parts

_FAULTS_KEPT = 100


@dataclass
class Findings:
    count: int = 0
    first: list[str] = field(default_factory=list)

    async def collect(self, faults: AsyncIterator[str], where: str = "") -> None:
        async for fault in faults:
            self.count += 1
            if len(self.first) < _FAULTS_KEPT:
                self.first.append(where + fault)


@dataclass
class Report:
    """`first_unattended` are those of `first_faults` that are work for a person.

    They are stranded money and abandoned payments, about which the services do not differ.
    """

    accounts: int
    journals: int
    faults: int
    first_faults: list[str]
    first_unattended: list[str]

    @property
    def differences(self) -> list[str]:
        return [fault for fault in self.first_faults if fault not in self.first_unattended]


async def verify(
    target: Target,
    wait: float,
    head: Head | None = None,
    progress: ledger.Progress = lambda *_: None,
    alone: bool = False,
) -> Report:
    """`wait` is how long what was written before this call may take to settle.

    Unless it is `alone`, this region is also compared with the others.
    """
    peers = {} if alone else await _peers(target)
    books, seals = Findings(), Findings()
    async with _snapshot(target, "ledger") as snapshot, _snapshot(target, "ledger") as second:
        ((since, accounts, journals),) = await snapshot.fetch(
            "SELECT now(), (SELECT count(*) FROM account), (SELECT count(*) FROM journal)"
        )
        await _together(
            books.collect(ledger.faults(snapshot, progress)),
            seals.collect(ledger.seal_faults(second, head, progress)),
        )
    deadline = time.monotonic() + wait
    progress("Services", 0, 1)
    while True:
        # Comparing is dear, so first let the read model say that it has come this far.
        await until_fresh(target, deadline, peers)
        last_try = time.monotonic() >= deadline
        others = await _compare(target, since, peers)
        if not others.count or books.count or seals.count or last_try:
            break
    unattended = await _unattended(target, since)
    every = books, seals, others, unattended
    first = [fault for findings in every for fault in findings.first]
    return Report(accounts, journals, sum(each.count for each in every), first, unattended.first)


async def _unattended(target: Target, since: datetime) -> Findings:
    """Waiting would not change these, so they are looked for once."""
    findings = Findings()
    async with _snapshot(target, "payments") as payments, _snapshot(target, "ledger") as books:
        await findings.collect(stranded.faults(payments, books, since))
        await findings.collect(abandoned.faults(payments))
    return findings


async def _together(*checks: Coroutine[None, None, None]) -> None:
    try:
        async with asyncio.TaskGroup() as group:
            for check in checks:
                group.create_task(check)
    except ExceptionGroup as failed:
        raise failed.exceptions[0] from None


async def _peers(target: Target) -> dict[str, datetime]:
    """The other regions that the read model follows, and the time now in each."""
    async with reading(target.dsn("readmodel"), "readmodel") as connection:
        regions = sorted(filter(None, await parts.live(connection)))
    clocks = {}
    for region in regions:
        try:
            async with reading(target.peer(region).dsn("ledger"), "ledger") as connection:
                clocks[region] = await connection.fetchval("SELECT now()")
        except (Problem, *FAULTS) as error:
            cause = f"Region {region} cannot be read ({error})"
            raise Failure(f"{cause}. To audit this region by itself, pass --alone.") from None
    return clocks


async def until_fresh(target: Target, deadline: float, peers: Collection[str] = ()) -> bool:
    """Whether the read model came to hold all that was committed before this call."""
    async with reading(target.dsn("readmodel"), "readmodel") as connection:
        now = await connection.fetchval("SELECT now()")
        while time.monotonic() < deadline:
            as_of = (await freshness.read(connection, ("", *peers))).as_of
            if as_of and as_of >= now:
                return True
            await asyncio.sleep(0.05)
    return False


async def _compare(target: Target, since: datetime, peers: Mapping[str, datetime]) -> Findings:
    findings = Findings()
    async with AsyncExitStack() as stack:
        shown, customers, payments, books = [
            await stack.enter_async_context(_snapshot(target, service))
            for service in ("readmodel", "customers", "payments", "ledger")
        ]
        here = agreement.Snapshots(shown, customers, payments, books, since)
        ids = await parts.live(shown)
        await findings.collect(readmodel.faults(shown, ids[""]))
        await findings.collect(agreement.faults(here))
        for region, began in peers.items():
            customers, payments, books = [
                await stack.enter_async_context(_snapshot(target.peer(region), service))
                for service in ("customers", "payments", "ledger")
            ]
            its = f"generation = {ids[region]}"
            there = agreement.Snapshots(shown, customers, payments, books, began, its)
            await findings.collect(readmodel.faults(shown, ids[region]), f"region {region}: ")
            await findings.collect(agreement.faults(there), f"region {region}: ")
            ours = (await read_books(here.ledger)).region
            await findings.collect(clearing.faults((ours, here), (region, there)))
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

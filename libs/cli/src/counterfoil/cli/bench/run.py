"""`counterfoil bench`: interleaved rounds on a throwaway stack, ending with `verify`.

"Ledger alone" has tokens checked and the outbox written, with the relay stopped so that the other
services idle. "Whole stack" counts a transfer or payment only once it is sealed and the read model
shows it.
"""

import asyncio
import os
import platform
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from counterfoil.cli.bench import (
    baseline,
    costs,
    days,
    files,
    history,
    pages,
    statements,
    workloads,
)
from counterfoil.cli.bench.costs import Costs
from counterfoil.cli.bench.features import Features
from counterfoil.cli.bench.load import Load
from counterfoil.cli.bench.pages import PageTiming
from counterfoil.cli.bench.payments import Payments
from counterfoil.cli.bench.timing import Timing
from counterfoil.cli.bench.workloads import ACCOUNTS, FLOAT, Workload
from counterfoil.cli.failure import Failure
from counterfoil.cli.stack import ports, services
from counterfoil.cli.stack.folder import RELAY, Folder
from counterfoil.cli.stack.running import Stack, running
from counterfoil.cli.target import Target
from counterfoil.cli.verify.audit import verify
from counterfoil.client.session import Request, Session
from counterfoil.common.database import connected

_ALONE = (workloads.TRANSFERS, workloads.HOT_ACCOUNT, workloads.TRANSFER_BATCHES)
_WHOLE = (
    workloads.TRANSFERS,
    workloads.TRANSFER_BATCHES,
    workloads.PAYMENTS,
    workloads.PAYMENT_BATCHES,
)
_LATENCY = (workloads.ONE_CLIENT, workloads.ONE_PAYER)
_SETTLE_PATIENCE = 600


@dataclass
class Rate:
    name: str
    per_second: float
    times_b: float
    peak_mb: int | None = None


@dataclass
class Results:
    machine: str
    flush_ms: float
    b: float
    rates: list[Rate]
    median_ms: dict[str, float]
    bytes_a_journal: int
    large_account_entries: int
    features: list[Timing]
    pages: list[PageTiming]
    journals_verified: int
    costs: Costs | None


@dataclass
class Plan:
    rounds: int
    seconds: int
    journals: int
    file_lines: int
    day_accounts: int
    statement_lines: int
    # The one part to run, if not all.
    only: Literal["files", "days", "statements", "costs"] | None = None


class Bench:
    def __init__(self, stack: Stack, target: Target, api: Session, seconds: int) -> None:
        self._stack = stack
        self._target = target
        self._api = api
        self._seconds = seconds
        self._journals = self._payments = 0
        self.rates: dict[str, list[float]] = defaultdict(list)
        self.peak_mb: dict[str, int] = {}
        self.latencies: dict[str, list[float]] = defaultdict(list)
        self.pages: list[PageTiming] = []
        self.costs: Costs | None = None

    async def open_accounts(self) -> None:
        for codes in ([FLOAT, history.SMALL, history.LARGE], ACCOUNTS):
            accounts = {"accounts": [{"code": code} for code in codes]}
            await self._api.call(Request("ledger", "POST", "/v1/accounts/batch", accounts), dict)
        opening = {"debit": FLOAT, "amount": "1000000.00", "metadata": {"batch": "opening"}}
        deposits = [{"id": workloads.new_id(), "credit": code, **opening} for code in ACCOUNTS]
        await self._api.call(
            Request("ledger", "POST", "/v1/transfers/batch", {"transfers": deposits}), dict
        )
        self._journals += len(deposits)
        await self._settle()

    async def round(self) -> None:
        await self._stack.supervisor.stop([RELAY])
        self.rates["B"].append(await baseline.rate(self._stack, self._seconds))
        for workload in _ALONE:
            await self._time(f"Ledger alone: {workload.name}", workload, settled=False)
        await self._stack.supervisor.start(services.child(RELAY, self._stack.addresses))
        await self._settle()
        for workload in _WHOLE:
            await self._time(f"Whole stack: {workload.name}", workload, settled=True)
        for workload in _LATENCY:
            self.latencies[f"Whole stack: {workload.name}"] += await self._drive(workload)
            await self._settle()

    async def count_costs(self, rounds: int, say: Callable[[str], None]) -> None:
        async def carry(workload: Workload) -> int:
            count = len(await self._drive(workload)) * workload.items
            await self._settle()
            return count

        idle_seconds = self._seconds * rounds
        self.costs = await costs.measure(self._stack.addresses, carry, rounds, idle_seconds, say)
        self.rates["B"].append(await baseline.rate(self._stack, self._seconds))

    async def pay_files(self, large: int) -> tuple[str, str]:
        """Time a small file and a large one, from upload to the last payment. Gives their ids."""
        self.rates["B"].append(await baseline.rate(self._stack, self._seconds))
        return await self._pay_file(files.SMALL_LINES), await self._pay_file(large)

    async def _pay_file(self, lines: int) -> str:
        folder, name = self._stack.addresses.folder, f"File of {lines:,} payments"
        files.write_file(folder.path / "payments.xml", lines)
        process, began = folder.state().process("payments"), time.perf_counter()
        if process is None:
            raise Failure("The payments service has stopped.")
        settled = await files.settle(self._target, process, folder.path / "payments.xml")
        self._journals += lines
        self._payments += lines
        await self._settle()
        shown = time.perf_counter() - began
        self.rates[name].append(lines / settled.seconds)
        self.rates[f"{name}, until sealed and on the dashboard"].append(lines / shown)
        self.peak_mb[name] = max(settled.peak_mb, self.peak_mb.get(name, 0))
        return settled.id

    async def reconcile(self, large: int) -> None:
        """Time a small statement and a large one, from upload to the last break."""
        folder = self._stack.addresses.folder
        if (process := folder.state().process("payments")) is None:
            raise Failure("The payments service has stopped.")
        for lines in (statements.SMALL_LINES, large):
            account = statements.Statements(self._target, folder.path / "statement.xml", lines)
            await account.prepare()
            await self._recount()
            await self._settle()
            took, name = await account.measure(process), f"Statement of {lines:,} lines"
            self.rates[f"{name}: loaded"].append(lines / took.loading)
            self.rates[f"{name}: matched"].append(lines / took.matching)
            self.rates[name := f"{name}: both"].append(lines / (took.loading + took.matching))
            self.peak_mb[name] = max(took.peak_mb, self.peak_mb.get(name, 0))
        self.rates["B"].append(await baseline.rate(self._stack, self._seconds))

    async def run_days(self, large: int, rounds: int, say: Callable[[str], None]) -> None:
        """It moves the business day on, so it comes last. The relay is stopped while days run."""
        ledger = self._stack.addresses.folder.state().process("ledger")
        if ledger is None:
            raise Failure("The ledger has stopped.")
        savers, quiet = days.Days(self._api, ledger), min(rounds, 20)
        for accounts in (days.SMALL_ACCOUNTS, large):
            say(f"Opening and funding {accounts:,} accounts that earn interest")
            await savers.prepare(accounts, quiet)
            await self._recount()
            await self._settle()
            await self._stack.supervisor.stop([RELAY])
            self.rates["B"].append(await baseline.rate(self._stack, self._seconds))
            for ran in await savers.run(quiet, say):
                name = f"Ledger alone: a day over {accounts:,} accounts, {ran.kind}"
                self.rates[name].append(accounts / ran.seconds)
                self.peak_mb[name] = max(ran.peak_mb, self.peak_mb.get(name, 0))
            before = self._journals
            await self._recount()
            if (paid := self._journals - before) != accounts:
                raise Failure(f"Of {accounts:,} accounts, {paid:,} were paid interest.")
            await self._stack.supervisor.start(services.child(RELAY, self._stack.addresses))
            await self._settle()

    async def move_history(self, journals: int) -> tuple[datetime, datetime]:
        """Time the commands that handle whole books. Says when the import began and ended."""
        folder = self._stack.addresses.folder.path
        history.write_file(folder / "history.csv", journals)
        began, count = datetime.now(UTC), journals + history.SMALL_ENTRIES
        await self._command("Import, whole stack running", count, "import", f"{folder}/history.csv")
        ended = datetime.now(UTC)
        self._journals += count
        await self._settle()
        settled = (datetime.now(UTC) - began).total_seconds()
        self.rates["Import, until sealed and on the dashboard"].append(count / settled)
        self.rates["B"].append(await baseline.rate(self._stack, self._seconds))
        await self._command("Export to CSV", self._journals, "export", f"{folder}/export")
        await self._command(
            "Export to Beancount", self._journals, "export", f"{folder}/b.beancount"
        )
        await self._command("Verify", self._journals, "verify", "--wait", "600")
        return began, ended

    async def _recount(self) -> None:
        """For what was written other than by a workload, such as interest."""
        async with connected(self._target.dsn("ledger"), "ledger") as ledger:
            self._journals = await ledger.fetchval("SELECT count(*) FROM journal")
        async with connected(self._target.dsn("payments"), "payments") as payments:
            completed = "SELECT count(*) FROM payment WHERE status = 'completed'"
            self._payments = await payments.fetchval(completed)

    async def _command(self, name: str, journals: int, *arguments: str) -> None:
        cost = await history.command(self._stack.addresses.folder.path, *arguments)
        self.rates[name].append(journals / cost.seconds)
        self.peak_mb[name] = cost.peak_mb

    async def _time(self, name: str, workload: Workload, settled: bool) -> None:
        began = time.perf_counter()
        count = len(await self._drive(workload)) * workload.items
        if settled:
            await self._settle()
        self.rates[name].append(count / (time.perf_counter() - began))

    async def _drive(self, workload: Workload) -> list[float]:
        load = Load(
            self._target.urls[workload.service],
            workload.path,
            self._target.token or "",
            workload.bodies(),
            workload.succeeded,
            workload.headers,
        )
        await load.run(workload.connections, self._seconds)
        count = len(load.latencies) * workload.items
        self._journals += count
        self._payments += count if workload.service == "payments" else 0
        return load.latencies

    async def _settle(self) -> None:
        """Wait until the dashboard shows exactly what was acknowledged, and it is all sealed."""
        deadline, last = 0.0, None
        while True:
            book = await self._api.get("readmodel", "/v1/book", dict)
            shown = (book["journals"], book["payments"]["completed"])
            if shown == (self._journals, self._payments):
                break
            if shown != last:
                deadline, last = time.monotonic() + _SETTLE_PATIENCE, shown
            if time.monotonic() > deadline:
                sent = (self._journals, self._payments)
                raise Failure(f"Journals and payments: {sent} were sent, and {shown} arrived.")
            await asyncio.sleep(0.05)
        await self._api.call(Request("ledger", "POST", "/v1/seals", unhurried=True), dict)


async def bench(plan: Plan, say: Callable[[str], None]) -> Results:
    # Not /tmp, which is often in memory, where a flush would cost nothing.
    parent = Folder.default(sandbox=True).path.parent
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=parent) as path:
        say("Starting a stack of its own")
        async with running(
            Folder(Path(path)),
            ports.free_span(),
            sandbox=True,
            one_process=False,
            simulate=not plan.only,
            say=lambda _: None,
        ) as stack:
            target = Target.local(stack.addresses, "bench")
            async with target.session() as api:
                runner = Bench(stack, target, api, plan.seconds)
                await baseline.prepare(stack)
                await runner.open_accounts()
                features = await _run(runner, target, plan, say)
            say("Verifying")
            large = 0 if plan.only else plan.journals
            return await _results(runner, target, Path(path), large, features)


async def _run(
    runner: Bench, target: Target, plan: Plan, say: Callable[[str], None]
) -> list[Timing]:
    if plan.only == "costs":
        await runner.count_costs(plan.rounds, say)
        return []
    if plan.only == "days":
        await runner.run_days(plan.day_accounts, plan.rounds, say)
        return []
    for number in range(1, plan.rounds + 1):
        say(f"Round {number} of {plan.rounds}")
        if plan.only == "statements":
            await runner.reconcile(plan.statement_lines)
        else:
            await (runner.pay_files(plan.file_lines) if plan.only else runner.round())
    if plan.only:
        return []
    say(f"Paying a file of {plan.file_lines:,} payments")
    paid = await runner.pay_files(plan.file_lines)
    say(f"Importing, exporting and verifying {plan.journals:,} journals")
    imported = await runner.move_history(plan.journals)
    say("Timing each read and write")
    of_ledger = await asyncio.to_thread(Features(target, imported).measure)
    of_payments = await asyncio.to_thread(Payments(target, paid).measure)
    say(f"Reconciling a statement of {plan.statement_lines:,} lines")
    await runner.reconcile(plan.statement_lines)
    say("Timing the console's pages")
    await asyncio.to_thread(pages.add_customers, target)
    runner.pages = await asyncio.to_thread(pages.measure, target)
    await runner.run_days(plan.day_accounts, plan.rounds, say)
    return of_ledger + of_payments


async def _results(
    runner: Bench, target: Target, folder: Path, large: int, features: list[Timing]
) -> Results:
    report = await verify(target, 60)
    if report.faults:
        raise Failure(f"The books failed their audit: {report.first_faults[0]}")
    async with connected(target.dsn("ledger"), "ledger") as ledger:
        size = await ledger.fetchval(
            "SELECT sum(pg_total_relation_size(t)) FROM unnest($1::text[]) t",
            ["outcome", "journal", "entry", "seal"],
        )
    medians = {name: statistics.median(rates) for name, rates in runner.rates.items()}
    b = medians.pop("B")
    return Results(
        machine=f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}",
        flush_ms=round(baseline.flush_milliseconds(folder), 3),
        b=round(b),
        rates=[
            Rate(name, round(rate), round(rate / b, 2), runner.peak_mb.get(name))
            for name, rate in medians.items()
        ],
        median_ms={n: round(statistics.median(t) * 1000, 2) for n, t in runner.latencies.items()},
        bytes_a_journal=size // report.journals,
        large_account_entries=large,
        features=features,
        pages=runner.pages,
        journals_verified=report.journals,
        costs=runner.costs,
    )

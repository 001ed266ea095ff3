"""An import from end to end. Nothing is written until every file has passed every check."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from counterfoil.cli.failure import Failure
from counterfoil.cli.importing import posting, rehearsal
from counterfoil.cli.importing.chart import Chart
from counterfoil.cli.importing.earlier import Earlier
from counterfoil.cli.importing.future import FutureJournals
from counterfoil.cli.importing.ledger import Ledger
from counterfoil.cli.importing.model import Account, Options, Progress, Report
from counterfoil.cli.importing.numbers import check_numbers
from counterfoil.cli.importing.plan import Plan
from counterfoil.cli.importing.reading import read_files
from counterfoil.cli.importing.tie_out import tie_out
from counterfoil.cli.target import Target
from counterfoil.client.errors import CounterfoilError
from counterfoil.client.session import Session


def _quietly(stage: str, done: int, total: int | None) -> None:
    """Shows no progress."""


async def import_files(
    target: Target, paths: Sequence[Path], options: Options, show: Progress = _quietly
) -> Report:
    async with target.session("ledger") as session:
        return await import_through(session, paths, options, show)


async def import_through(
    session: Session, paths: Sequence[Path], options: Options, show: Progress = _quietly
) -> Report:
    ledger, report = Ledger(session), Report()
    with TemporaryFile() as spool, _collecting_rarely():
        plan = Plan(Chart(await ledger.decimals()), spool, options, show)
        read_files(paths, plan, options, report)
        future = await _check(ledger, plan, options, report, show)
        if report.problem_count or options.check:
            return report
        report.written = True
        try:
            await _write(ledger, plan, future, report, show)
        except CounterfoilError as failure:
            raise Failure(f"{failure}\nRun the same import again to go on from here.") from None
    return report


async def _check(
    ledger: Ledger, plan: Plan, options: Options, report: Report, show: Progress
) -> FutureJournals:
    accounts = plan.chart.accounts
    async for account, position in ledger.positions(accounts):
        account.before = position
    report.accounts, report.journals = len(accounts), len(plan.marks)
    report.new_accounts = sum(account.before is None for account in accounts)
    was_readable = not report.problem_count
    earlier = Earlier(ledger, plan, report, show)
    await earlier.find()
    rehearsal.check_accounts(plan, report)
    await check_numbers(ledger, plan, report)
    await _check_letter_case(ledger, plan, report)
    calendar = await ledger.find("/v1/day")
    future = FutureJournals(calendar["date"])
    future.link(plan)
    if closed_through := calendar["closed_through"]:
        rehearsal.check_period(plan, closed_through, report)
    if was_readable:
        rehearsal.check_changes(plan, earlier.strays, options, report)
    # With rows missing, every later balance would be wrong and so would its complaint.
    rehearsal.rehearse(plan, future, report, show, with_balances=was_readable)
    order = {table: place for place, table in enumerate(plan.tables)}
    report.problems.sort(key=lambda problem: (order.get(problem.file, -1), problem.row or 0))
    return future


async def _check_letter_case(ledger: Ledger, plan: Plan, report: Report) -> None:
    """The ledger would open `asset.O2.EUR` beside `asset.o2.EUR`, and its balance would double."""
    new: dict[str, list[Account]] = {}
    for account in plan.chart.accounts:
        if account.wanted and account.before is None:
            new.setdefault(account.code.lower(), []).append(account)
    if not new:
        return
    async for items, _ in ledger.pages("/v1/accounts"):
        for code in (item["code"] for item in items):
            for account in new.get(code.lower(), ()):
                file, row = account.listed_at or (account.code, None)
                # An export may hold both, and a run that was cut short may have opened only one.
                if code != account.code and not (
                    file in plan.exports and code in plan.chart.by_code
                ):
                    report.complain(
                        file,
                        row,
                        f"{account.code} differs only in letter case from {code}, which the "
                        "ledger has. Spell it that way, or give it another name",
                    )


async def _write(
    ledger: Ledger, plan: Plan, future: FutureJournals, report: Report, show: Progress
) -> None:
    await posting.open_accounts(ledger, plan, report, show)
    await posting.post_journals(ledger, plan, future, report, show)
    show("Tying out", 0, None)
    await tie_out(ledger, plan, report)
    if report.ok:
        await posting.apply_controls(ledger, plan, report)


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    # A batch is tens of thousands of small containers with no cycles among them.
    thresholds = gc.get_threshold()
    gc.set_threshold(500_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)

"""Plays the plan against the ledger's accounts in memory, to find what the ledger would refuse."""

from counterfoil.cli.importing.future import FutureJournals
from counterfoil.cli.importing.model import Account, Line, Options, Progress, Report
from counterfoil.cli.importing.plan import POSTED, Plan
from counterfoil.common.money import LIMIT, format_amount, format_optional

_GAPS_SHOWN = 20


def check_accounts(plan: Plan, report: Report) -> None:
    """An import opens accounts, and never changes the terms of one that it did not open."""
    for account in plan.chart.accounts:
        wanted, before = account.wanted, account.before
        if wanted and before and account.listed_at:
            if wanted.states_floor and before.floor not in (wanted.floor, wanted.history_floor):
                floor = format_optional(before.floor, account.decimals) or "none"
                report.complain(*account.listed_at, f"{account.code} exists, with floor {floor}")
            elif wanted.metadata and not wanted.metadata.items() <= (before.metadata or {}).items():
                report.complain(*account.listed_at, f"{account.code} exists, with other metadata")


def check_changes(plan: Plan, strays: dict[str, str], options: Options, report: Report) -> None:
    """A row without an id that was edited looks new, and would be posted beside its old self.

    A run that was cut short, and a file that has grown, leave new rows only after the old ones.
    """
    for summary in strays.values():
        report.note(f"The {summary} was imported with these rows, but is not among them now.")
    if options.allow_changes or not report.already_posted:
        return
    new: dict[str, list[int]] = {}
    suspects: list[tuple[str, int]] = []
    for table, chunk in plan.chunks():
        rows = new.setdefault(table, [])
        for row, key, *_ in chunk:
            if plan.marks[key] == POSTED:
                suspects += ((table, row) for row in rows[: _GAPS_SHOWN - len(suspects)])
                rows.clear()
            elif len(rows) < _GAPS_SHOWN and key not in plan.retries and not plan.stated(key):
                rows.append(row)
    if strays and not suspects:
        suspects = [(table, rows[0]) for table, rows in new.items() if rows]
    for table, row in suspects:
        report.complain(
            table,
            row,
            "it is new, in a file that has changed since it was imported. If it corrects a row, "
            "reverse the old journal first. To post it, pass --allow-changes",
        )


def check_period(plan: Plan, closed_through: str, report: Report) -> None:
    """A journal that an earlier run posted is not sent again, so it may be in a closed period."""
    for table, chunk in plan.pending():
        for row, _, day, _, _ in chunk:
            if day and day <= closed_through:
                report.complain(table, row, f"{day} is in a period closed through {closed_through}")


def rehearse(
    plan: Plan, future: FutureJournals, report: Report, show: Progress, *, with_balances: bool
) -> None:
    """Also sums the files' journals by account, for the tie-out."""
    books = _Books(plan.chart.accounts)
    balances, least, most, totals = books.balances, books.least, books.most, books.totals
    marks, any_posted = plan.marks, report.already_posted > 0
    done = 0
    for table, chunk in plan.chunks():
        for journal in chunk:
            row, key, day, lines, _ = journal
            if any_posted and marks[key] == POSTED:
                for number, units in lines:
                    totals[number] += units
                continue
            if len(lines) == 2 and lines[0][0] == lines[1][0] and table not in plan.exports:
                code = plan.chart.accounts[lines[0][0]].code
                report.complain(table, row, f"{code} would be both debited and credited")
            doubtful, takes_back = False, False
            if future.reversals or (day and day > future.today):
                adds, takes_back = future.effect(journal)
                books.defer(lines, adds, takes_back)
            for number, units in lines:
                balances[number] = balance = balances[number] + units
                if not least[number] <= balance <= most[number]:
                    doubtful = True
            if doubtful and (
                cause := books.barred(lines)
                or (with_balances and not takes_back and books.breach(lines))
            ):
                report.complain(table, row, cause)
        done += len(chunk)
        show("Checking", done, len(marks))
    for account, total, balance in zip(plan.chart.accounts, totals, balances, strict=True):
        account.in_files = total + balance - _start(account)
        wanted = account.wanted
        if with_balances and balance and wanted and wanted.status == "closed" and account.listed_at:
            report.complain(*account.listed_at, f"{account.code} cannot be closed with a balance")


def _start(account: Account) -> int:
    return account.before.posted * account.sign + account.posted_late if account.before else 0


def _lowest(account: Account) -> int | None:
    """The least posted balance allowed, on the normal side."""
    if before := account.before:
        return None if before.floor is None else before.floor + before.held + account.deferred
    floor = account.wanted.history_floor if account.wanted else None
    return None if floor is None else floor + account.deferred


class _Books:
    """Balances as net debits. Between `least` and `most`, nothing can be wrong with an entry."""

    def __init__(self, accounts: list[Account]) -> None:
        self._accounts = accounts
        self.balances = [_start(account) for account in accounts]
        self.totals = [0] * len(accounts)
        self.least, self.most = [1 - LIMIT] * len(accounts), [LIMIT - 1] * len(accounts)
        for account in accounts:
            self._bound(account)

    def defer(self, lines: tuple[Line, ...], adds: bool, takes_back: bool) -> None:
        """A credit that is dated in the future counts towards no floor."""
        for number, change in self._changes(lines).items():
            if adds if change > 0 else takes_back:
                self._accounts[number].deferred += change
                self._bound(self._accounts[number])

    def _bound(self, account: Account) -> None:
        lowest = _lowest(account)
        if (account.before.status != "open") if account.before else account.wanted is None:
            self.least[account.number] = LIMIT
        elif lowest is not None and account.sign > 0:
            self.least[account.number] = lowest
        elif lowest is not None:
            self.most[account.number] = -lowest

    def _changes(self, lines: tuple[Line, ...]) -> dict[int, int]:
        changes: dict[int, int] = {}
        for number, units in lines:
            changes[number] = changes.get(number, 0) + units * self._accounts[number].sign
        return changes

    def barred(self, lines: tuple[Line, ...]) -> str | None:
        for number, units in lines:
            account = self._accounts[number]
            if account.before is None and account.wanted is None:
                return f"there is no account {account.code}, in the ledger or in the files"
            status = account.before.status if account.before else "open"
            if status in ("closed", "frozen") or (status == "frozen_debits" and units > 0):
                return f"{account.code} is {status.replace('_', ' for ')}"
        return None

    def breach(self, lines: tuple[Line, ...]) -> str | None:
        """Of the journal that was just applied. A floor binds its net effect on an account."""
        for number, change in self._changes(lines).items():
            account = self._accounts[number]
            balance, lowest = self.balances[number] * account.sign, _lowest(account)
            if abs(balance) >= LIMIT:
                return f"{account.code} would reach 10^78 minor units"
            # An account that is already under its floor may still receive money.
            if change < 0 and lowest is not None and balance < lowest:
                short = format_amount(lowest - balance, account.decimals)
                return f"{account.code} would be {short} under its floor"
        return None

"""How reports, closed periods and manual journals are shown."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from counterfoil.cli.tables import print_fields, print_table
from counterfoil.cli.views.days import percent
from counterfoil.cli.views.ledger import sides

if TYPE_CHECKING:
    from counterfoil.client.answers.close import (
        BalanceSheet,
        FloatCover,
        FxExposure,
        InterestMargin,
        PeriodChange,
        ProfitAndLoss,
        Proposal,
        Report,
        ReportLine,
        ReportSection,
        ReservePosition,
        TrialBalance,
        TrialLine,
    )
    from counterfoil.client.routes.reports import ReportName

Row = Sequence[object]


def report(name: ReportName, it: Report[Any]) -> None:
    title, table = _REPORTS[name]
    since = f" from {it.first_day}" if it.first_day else ""
    print(f"{title}{since} to the end of {it.last_day} ({'closed' if it.closed else 'open'})")
    if it.finished_through is None:
        print("No day has finished, so no interest has accrued.")
    elif it.finished_through < it.last_day:
        print(f"Interest has accrued only through {it.finished_through}.")
    if it.items:
        table(it.items)
    else:
        print("There is nothing to report.")


def _trial_balances(them: list[TrialBalance]) -> None:
    for it in them:
        total = ["Total" if it.balanced else "Total: DOES NOT BALANCE", it.debits, it.credits]
        lines = [[_heading(line), line.debit, line.credit] for line in it.lines]
        _table([it.currency, ">Debit", ">Credit"], [*lines, total])


def _balance_sheets(them: list[BalanceSheet]) -> None:
    for it in them:
        rows = _sections(assets=it.assets, liabilities=it.liabilities, equity=it.equity)
        _table([it.currency, ">Amount"], rows)
        if not it.balanced:
            print("It DOES NOT BALANCE.")


def _profits(them: list[ProfitAndLoss]) -> None:
    for it in them:
        rows = _sections(revenue=it.revenue, expenses=it.expenses)
        _table([it.currency, ">Amount"], [*rows, ["Profit", it.profit]])


def _covers(them: list[FloatCover]) -> None:
    def row(it: FloatCover) -> Row:
        figures = it.float, it.liabilities, it.float_surplus, percent(it.float_cover)
        apart = it.accrued_interest, it.overdrafts, it.receivables, it.float_overdrawn
        return [it.currency, *figures, "yes" if it.covered else "NO", *apart]

    headings = [">Float", ">Liabilities", ">Surplus", ">Cover", "Covered", ">Accrued interest"]
    headings += [">Overdrafts", ">Receivables", ">Float overdrawn"]
    _table(["Currency", *headings], map(row, them))


def _exposures(them: list[FxExposure]) -> None:
    def row(it: FxExposure) -> Row:
        figures = it.assets, it.liabilities, it.accrued_interest, it.net_assets
        return [it.currency, it.position, *figures]

    headings = [">Position", ">Assets", ">Liabilities", ">Accrued interest", ">Net assets"]
    _table(["Currency", *headings], map(row, them))


def _reserves(them: list[ReservePosition]) -> None:
    def row(it: ReservePosition) -> Row:
        figures = it.deposits, percent(it.ratio), it.required, it.held, it.excess
        return [
            it.currency,
            *figures,
            "yes" if it.met else "NO",
            it.accrued_interest,
            it.overdrafts,
        ]

    headings = [">Deposits", ">Ratio", ">Required", ">Held", ">Excess", "Met", ">Accrued interest"]
    _table(["Currency", *headings, ">Overdrafts"], map(row, them))


def _margins(them: list[InterestMargin]) -> None:
    def row(it: InterestMargin) -> Row:
        interest = it.loan_interest, it.reserve_interest, it.deposit_interest, it.net_interest
        return [it.day, it.currency, *interest, it.restated, it.deposits, percent(it.margin)]

    headings = [">On loans", ">On reserve", ">On deposits", ">Net", ">Restated", ">Deposits"]
    _table(["Day", "Currency", *headings, ">Margin"], map(row, them))


_REPORTS: dict[ReportName, tuple[str, Callable[[list[Any]], None]]] = {
    "trial-balance": ("Trial balance", _trial_balances),
    "balance-sheet": ("Balance sheet", _balance_sheets),
    "profit-and-loss": ("Profit and loss", _profits),
    "float-cover": ("Float cover", _covers),
    "fx-exposure": ("FX exposure", _exposures),
    "reserve": ("Reserve", _reserves),
    "interest-margin": ("Net interest margin", _margins),
}


def period_change(it: PeriodChange) -> None:
    closed = it.closed_through
    print(f"The books are closed through {closed}." if closed else "No day is closed.")


def period_changes(them: Iterable[PeriodChange]) -> None:
    print_table(
        ["At", "Action", "Closed through", "Was", "By", "Reason"],
        ([c.recorded_at, c.action, c.closed_through, c.was, c.actor, c.reason] for c in them),
    )


def proposal(it: Proposal) -> None:
    print_fields(
        {
            "Proposal": it.id,
            "Status": it.status,
            "Cause": it.refusal and f"{it.refusal.code}: {it.refusal.detail}",
            "Reason": it.reason,
            "Reverses": it.reverses,
            "Date": it.effective_date or "the business day on which it is posted",
            "Metadata": it.metadata,
            "Proposed by": it.proposed_by,
            "Proposed at": it.proposed_at,
            "Decided by": it.decided_by,
            "Decided at": it.decided_at,
            "Note": it.note,
            "Journal": it.journal,
        }
    )
    if it.entries:
        rows = ([entry.account, *sides(entry.direction, entry.amount)] for entry in it.entries)
        _table(["Account", ">Debit", ">Credit"], rows)


def proposals(them: Iterable[Proposal]) -> None:
    print_table(
        ["Proposal", "Proposed at", "By", "Status", "Decided by", "Reason"],
        ([p.id, p.proposed_at, p.proposed_by, p.status, p.decided_by, p.reason] for p in them),
    )


def _sections(**sections: ReportSection) -> Iterator[Row]:
    for name, section in sections.items():
        yield from ([f"  {_heading(line)}", line.amount] for line in section.lines)
        yield [f"Total {name}", section.total]


def _heading(line: TrialLine | ReportLine) -> str:
    return f"{line.heading} (accrued)" if line.basis == "accrued" else line.heading


def _table(headings: Sequence[str], rows: Iterable[Row]) -> None:
    print()
    print_table(headings, rows)

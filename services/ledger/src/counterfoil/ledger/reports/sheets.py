"""Reports as CSV: one plain table, in which every row says which dates it is for."""

import csv
import io
from collections.abc import Iterable, Iterator
from dataclasses import fields
from typing import Any

from counterfoil.common.spreadsheets import as_text
from counterfoil.ledger.reports.model import (
    BalanceSheet,
    ProfitAndLoss,
    Report,
    ReportSection,
    TrialBalance,
)

_Row = tuple[object, ...]

_SECTIONED = ("currency", "section", "heading", "basis", "amount")
_COLUMNS: dict[type, tuple[str, ...]] = {
    TrialBalance: ("currency", "heading", "basis", "debit", "credit"),
    BalanceSheet: _SECTIONED,
    ProfitAndLoss: _SECTIONED,
}
# The columns that come from users' account codes.
_TEXT = ("currency", "heading")
# A spreadsheet would take a fraction for a date or a formula.
_LEFT_OUT = ("margin_exactly",)


def render(report: Report[Any], kind: type) -> str:
    names = _COLUMNS.get(kind) or tuple(f.name for f in fields(kind) if f.name not in _LEFT_OUT)
    dates: dict[str, object] = {"on": report.last_day}
    if kind is ProfitAndLoss:
        dates = {"from": report.first_day, "to": report.last_day}
    elif "day" in names:
        dates = {}
    # The mark at the start is what makes Excel read UTF-8.
    text = io.StringIO()
    text.write("\ufeff")
    writer = csv.writer(text)
    writer.writerow([*dates, *names])
    for item in report.items:
        writer.writerows([*dates.values(), *map(_cell, names, row)] for row in _rows(item, names))
    return text.getvalue()


def _rows(item: object, names: Iterable[str]) -> Iterator[_Row]:
    match item:
        case TrialBalance(currency=currency):
            for line in item.lines:
                yield currency, line.heading, line.basis, line.debit, line.credit
            yield currency, "total", None, item.debits, item.credits
        case BalanceSheet(currency=currency):
            yield from _section(currency, "assets", item.assets)
            yield from _section(currency, "liabilities", item.liabilities)
            yield from _section(currency, "equity", item.equity)
        case ProfitAndLoss(currency=currency):
            yield from _section(currency, "revenue", item.revenue)
            yield from _section(currency, "expenses", item.expenses)
            yield currency, "profit", "total", None, item.profit
        case _:
            yield tuple(getattr(item, name) for name in names)


def _section(currency: str, name: str, section: ReportSection) -> Iterator[_Row]:
    for line in section.lines:
        yield currency, name, line.heading, line.basis, line.amount
    yield currency, name, "total", None, section.total


def _cell(name: str, value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return as_text(value) if name in _TEXT and isinstance(value, str) else value

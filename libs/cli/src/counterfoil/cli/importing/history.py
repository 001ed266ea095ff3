"""Tables of history: one row a transfer, or one row an entry."""

from dataclasses import dataclass, field
from typing import Any

from counterfoil.cli.importing.cells import Cells
from counterfoil.cli.importing.model import Line
from counterfoil.cli.importing.plan import Plan
from counterfoil.common.messages.commands import MAX_ENTRIES
from counterfoil.common.money import format_amount
from counterfoil.common.tabular.cells import Unreadable, quoted


def read_transfers(cells: Cells, plan: Plan) -> None:
    at, find, units_of, dates, add = cells.at, plan.chart.find, cells.units, cells.dates, plan.add
    debit_at, credit_at, amount_at = at["debit"], at["credit"], at["amount"]
    id_at, date_at, currency_at = at.get("id"), at.get("date"), at.get("currency")
    has_fields = cells.has_fields
    for number, row in cells.rows():
        try:
            currency = "" if currency_at is None else row[currency_at]
            debit, credit = find(row[debit_at], currency), find(row[credit_at], currency)
            if debit.currency != credit.currency:
                raise Unreadable(f"{debit.code} and {credit.code} are in different currencies")
            units = units_of(row[amount_at], debit)
            if units <= 0:
                raise Unreadable(f"the amount {quoted(row[amount_at])} must be more than zero")
            add(
                number,
                "" if id_at is None else row[id_at].strip(),
                None if date_at is None else dates[row[date_at]],
                ((debit.number, units), (credit.number, -units)),
                cells.fields(row) if has_fields else None,
            )
        except Unreadable as cause:
            cells.reject(number, cause, row)


@dataclass(slots=True)
class _Group:
    """The rows of one journal, so far."""

    row: int
    label: str
    day: str | None = None
    fields: dict[str, Any] | None = None
    lines: list[Line] = field(default_factory=list)
    is_broken: bool = False
    reverses: str = ""


def read_entries(cells: Cells, plan: Plan) -> None:
    """A journal's rows are next to each other. Only its first must give its id and date."""
    id_at, nested = cells.at.get("id"), cells.table.nested
    others = cells.table.columns.ignored.items() if cells.table.is_export else ()
    reverses_at = next((at for at, name in others if name == "reverses"), None)
    group: _Group | None = None
    for number, row in cells.rows():
        label = "" if id_at is None else row[id_at].strip()
        if group is None or (number != group.row if nested else label not in ("", group.label)):
            _finish(cells, plan, group)
            group = _Group(number, label)
            if reverses_at is not None:
                group.reverses = row[reverses_at].strip().lower()
        try:
            _extend(cells, plan, group, row)
        except Unreadable as cause:
            group.is_broken |= cells.reject(number, cause, row)
    _finish(cells, plan, group)


def _extend(cells: Cells, plan: Plan, group: _Group, row: list[str]) -> None:
    account = plan.chart.find(row[cells.at["account"]], cells.get(row, "currency"))
    units = cells.net_debit(row, account, "amount", 1)
    if not units:
        raise Unreadable("the amount must not be zero")
    if (written := cells.get(row, "date")).strip():
        day = cells.dates[written]
        if group.day not in (None, day):
            raise Unreadable(f"it is dated {day}, but its journal is dated {group.day}")
        group.day = day
    if cells.has_fields and group.fields is None:
        group.fields = cells.fields(row)
    if len(group.lines) <= MAX_ENTRIES:
        group.lines.append((account.number, units))


def _finish(cells: Cells, plan: Plan, group: _Group | None) -> None:
    if group is None or group.is_broken or not group.lines:
        return
    try:
        _check(cells, plan, group)
        lines = group.lines
        if len(lines) == 2 and lines[0][1] < 0:
            lines.reverse()  # the same journal as a transfer
        plan.add(group.row, group.label, group.day, tuple(lines), group.fields, group.reverses)
    except Unreadable as cause:
        cells.reject(group.row, cause)


def _check(cells: Cells, plan: Plan, group: _Group) -> None:
    if not cells.table.nested:
        if not group.label:
            raise Unreadable("the journal is missing")
        if group.day is None and "date" in cells.at:
            raise Unreadable("the date is missing")
    if len(group.lines) > MAX_ENTRIES:
        raise Unreadable(f"a journal has at most {MAX_ENTRIES:,} entries")
    net: dict[str, int] = {}
    for number, units in group.lines:
        currency = plan.chart.accounts[number].currency
        net[currency] = net.get(currency, 0) + units
    for currency, units in net.items():
        if units:
            name = f"journal {quoted(group.label)}" if group.label else "the journal"
            more, less = ("debits", "credits") if units > 0 else ("credits", "debits")
            gap = format_amount(abs(units), plan.chart.decimals[currency])
            hint = "; a journal's rows must be next to each other" * (len(group.lines) == 1)
            raise Unreadable(
                f"{name} does not balance: {currency} {more} exceed {less} by {gap}{hint}"
            )

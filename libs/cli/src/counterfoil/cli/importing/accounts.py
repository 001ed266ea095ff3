"""Tables of accounts and of opening balances. A row of balances also opens its account."""

from typing import get_args

from counterfoil.cli.importing.cells import Cells
from counterfoil.cli.importing.chart import Chart
from counterfoil.cli.importing.columns import Holds
from counterfoil.cli.importing.model import Account, Options, Wanted
from counterfoil.cli.importing.plan import Plan
from counterfoil.common.chart import currency_of, type_of
from counterfoil.common.tabular.cells import BrokenFile, Unreadable, keyword, quoted
from counterfoil.common.vocabulary import AccountStatus

_STATUSES = get_args(AccountStatus)
_NO_FLOOR = ("none", "null", "unlimited")


def read_accounts(cells: Cells, plan: Plan, options: Options) -> None:
    has_balances = cells.table.columns.holds is Holds.BALANCES
    if has_balances and "date" not in cells.at and options.opening_date is None:
        raise BrokenFile(None, "opening balances need a column named date, or --opening-date")
    for number, row in cells.rows():
        try:
            account = _describe(cells, plan.chart, number, row)
            if has_balances:
                _open_with(cells, plan, options, account, number, row)
        except Unreadable as cause:
            cells.reject(number, cause, row)


def _describe(cells: Cells, chart: Chart, number: int, row: list[str]) -> Account:
    code = chart.code(*(cells.get(row, role) for role in ("account", "currency", "type")))
    if (decimals := cells.get(row, "decimals")).strip():
        chart.state_decimals(currency_of(code), decimals)
    account = chart.add(code)
    if account.listed_at and account.listed_at[0] == cells.table.name:
        raise Unreadable(f"{code} is also on row {account.listed_at[1]}")
    status = "_".join(keyword(cells.get(row, "status")).split()) or "open"
    if status not in _STATUSES:
        raise Unreadable(f"the status {quoted(status)} is not one of {', '.join(_STATUSES)}")
    stated = cells.get(row, "floor")
    floor = _floor(cells, account, stated, _default_floor(code))
    history_floor = _floor(cells, account, cells.get(row, "history_floor"), floor)
    wanted = Wanted(floor, history_floor, bool(stated.strip()), status, cells.metadata(row) or None)
    account.wanted = _merged(account, wanted)
    account.listed_at = cells.table.name, number
    return account


def _merged(account: Account, later: Wanted) -> Wanted:
    first = account.wanted
    if first is None:
        return later
    if first.states_floor and later.states_floor and first.floor != later.floor:
        raise Unreadable(f"{account.code} has another floor in an earlier file")
    floors = first if first.states_floor else later
    metadata = (later.metadata or {}) | (first.metadata or {})
    status = later.status if first.status == "open" else first.status
    return Wanted(floors.floor, floors.history_floor, floors.states_floor, status, metadata or None)


def _default_floor(code: str) -> int | None:
    return 0 if type_of(code) in ("asset", "liability") else None


def _floor(cells: Cells, account: Account, cell: str, default: int | None) -> int | None:
    if not cell.strip():
        return default
    return None if keyword(cell) in _NO_FLOOR else cells.units(cell, account)


def _net_debit(cells: Cells, account: Account, row: list[str]) -> int | None:
    balance = cells.get(row, "balance")
    is_stated = bool(balance.strip())
    if "debit" not in cells.at:
        return cells.net_debit(row, account, "balance", account.sign) if is_stated else None
    is_sided = any(cells.get(row, role).strip() for role in ("debit", "credit"))
    if not is_sided and not is_stated:
        return None
    units = cells.net_debit(row, account, "amount", 1) if is_sided else 0
    # Trial balances differ in how they sign this column, so only its size is compared.
    if balance.strip() not in ("", "-") and abs(cells.units(balance, account)) != abs(units):
        raise Unreadable(
            f"the balance {quoted(balance)} is not what its debit and credit give; "
            "keep either the column balance, or debit and credit"
        )
    return units


def _open_with(
    cells: Cells, plan: Plan, options: Options, account: Account, number: int, row: list[str]
) -> None:
    units = _net_debit(cells, account, row)
    if units is None:
        cells.note(number, "has no balance, so none was posted")
    if not units:
        plan.add_empty_opening(number, account.code)
        return
    written = cells.get(row, "date")
    stated = options.opening_date
    day = stated.isoformat() if stated and not written.strip() else cells.dates[written]
    equity = plan.chart.add(plan.chart.code(f"{options.equity}.{account.currency}"))
    if equity is account:
        raise Unreadable(
            f"{account.code} takes the other side of each balance; name another with --equity"
        )
    if equity.wanted is None:
        floor = _default_floor(equity.code)
        equity.wanted = Wanted(floor, floor, False, "open", None)
    debit, credit = (account, equity) if units > 0 else (equity, account)
    lines = (debit.number, abs(units)), (credit.number, -abs(units))
    plan.add_opening(number, day, lines, account.code)

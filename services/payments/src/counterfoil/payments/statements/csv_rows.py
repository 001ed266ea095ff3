"""Reads a bank's CSV. Each account and currency in it is a statement."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date
from unicodedata import normalize

from counterfoil.common.errors import Problem
from counterfoil.common.money import CURRENCY_PATTERN, MAX_DECIMALS
from counterfoil.common.tabular.amounts import Unit
from counterfoil.common.tabular.cells import TOTALS, BrokenFile, Unreadable, quoted, too_wide
from counterfoil.payments.statements.csv_balances import RunningBalance
from counterfoil.payments.statements.csv_cells import (
    Days,
    Money,
    Statuses,
    identifier,
    says_pending,
)
from counterfoil.payments.statements.csv_columns import Layout, currency_in, find_layout
from counterfoil.payments.statements.model import Entry, Profile, Statement
from counterfoil.payments.statements.tally import (
    DECIMALS,
    Tally,
    invalid,
    prose,
    reference,
    references,
    written,
)

MOST_STATEMENTS = 10_000

_OPENING = (
    "opening balance,beginning balance,starting balance,previous balance,balance brought forward,"
    "brought forward,balance b/f,anfangssaldo,alter kontostand,beginsaldo,solde initial"
)
_CLOSING = (
    "closing balance,ending balance,balance carried forward,carried forward,balance c/f,endsaldo,"
    "schlusssaldo,neuer kontostand,eindsaldo,solde final"
)
_LABELS = (
    dict.fromkeys(_OPENING.split(","), "opening")
    | dict.fromkeys(_CLOSING.split(","), "closing")
    | dict.fromkeys([*TOTALS, "subtotal", "summe", "gesamt", "totaal"], "total")
)
_DATED = re.compile(r"\W*[0-9]{1,4}([-/.])\w{1,3}\1[0-9]")
_CURRENCY = re.compile(CURRENCY_PATTERN)


@dataclass
class _Account:
    tally: Tally
    unit: Unit
    balance: RunningBalance = field(default_factory=RunningBalance)
    uncounted_fees: int = 0


def read(
    lines: Callable[[], Iterator[str]], profile: Profile, currency: str | None
) -> Iterator[Entry | Statement]:
    place = "the file"
    try:
        layout = find_layout(lines, profile)
        rows = _Rows(layout, profile, currency)
        for number, row in layout.table.rows():
            place = f"row {number}"
            yield from rows.read(number, row)
        place = "the amounts"
        yield from rows.finish()
    except BrokenFile as cause:
        if cause.row is None:
            raise Problem("invalid_statement", str(cause)) from None
        raise invalid(f"row {cause.row}", cause) from None
    except Unreadable as cause:
        raise invalid(place, cause) from None


class _Rows:
    def __init__(self, layout: Layout, profile: Profile, currency: str | None) -> None:
        self._layout, self._header = layout, layout.table.header
        self._days, self._money = Days(layout, profile), Money(layout, profile)
        self._statuses = Statuses(profile)
        self._at = {role: columns[0] for role, columns in layout.columns.items()}
        self._references = layout.columns.get("reference", [])
        self._descriptions = layout.columns.get("description", [])
        self._parties = layout.columns.get("counterparty", [])
        self._labelled = sorted({0, 1, self._at["date"], *self._descriptions[:2], *self._parties})
        self._takes_fees = bool(profile.columns.get("fee"))
        self._fallback = profile.currency or currency
        self._accounts: dict[tuple[str | None, str], _Account] = {}
        self._last: _Account | None = None
        # Some banks end every row but the header with a separator.
        self._widest = max(len(self._header), min(map(len, layout.sample), default=0))
        # The fewest cells in an entry so far, and the last row if it was an entry with fewer.
        self._fewest, self._narrow = len(self._header), 0

    def read(self, number: int, row: list[str]) -> Iterator[Entry]:
        at, width = self._at, len(self._header)
        if not any(map(str.strip, row)) or row == self._header:
            return
        if len(row) > width and (len(row) > self._widest or any(map(str.strip, row[width:]))):
            raise Unreadable(too_wide(row, width))
        cells, self._narrow = len(row), 0
        row += [""] * (max(width - cells, 0) + 1)
        dated, amount, label = row[at["date"]], self._money.text(row), None
        for column in self._labelled:
            label = _LABELS.get(row[column].strip(" :").lower()) or label
            # With a date, Total is the name of a shop.
            if label and not (label == "total" and any(map(str.isdigit, dated))):
                if label != "total":
                    self._state_balance(number, row, label, amount)
                return
        if not amount:
            self._without_amount(number, row)
            return
        account = self._account(number, row, amount)
        unbooked = dated not in self._days and says_pending(dated)
        if unbooked or ("status" in at and not self._statuses.is_booked(row[at["status"]])):
            account.tally.statement.pending += 1
        elif label and account.tally.is_total(self._money.units(row, account.unit)):
            cause = "it has a date, and is left out as the total of the rows above it"
            account.tally.note(f"row {number}: {cause}")
        else:
            if cells < self._fewest:
                self._fewest, self._narrow = cells, number if account.tally.statement.entries else 0
            yield from self._entries(number, row, account)

    def finish(self) -> Iterator[Statement]:
        money, accounts = self._money, self._accounts.values()
        if money.by_sign and any(each.balance.opposes(money.any_out) for each in accounts):
            raise money.against_balance()
        checked = all(each.balance.holds() for each in accounts)
        money.check_signs(checked)
        if self._last and (narrow := self._narrow):
            cause = "it is the last and has fewer cells than the others; the file may be cut short"
            self._last.tally.note(f"row {narrow}: {cause}")
        for account in accounts:
            assumed = money.assumption()
            if assumed and account.tally.statement.entries and not account.balance.holds():
                account.tally.note(assumed)
            currency = account.unit.currency
            account.balance.settle(account.tally, currency)
            if account.uncounted_fees and not account.balance.holds():
                account.tally.note(
                    f"column {self._layout.heading(self._at['fee'])}: fees of "
                    f"{written(account.uncounted_fees, currency)} {currency} are not counted; in a "
                    'profile, {"columns": {"fee": "..."}} makes each a debit, and null hides this'
                )
            yield account.tally.finish()
        if not accounts:
            layout = self._layout
            currency_named = layout.currency or self._fallback
            yield Statement(
                0, "csv", layout.table.start, account=layout.account, currency=currency_named
            )

    def _entries(self, number: int, row: list[str], account: _Account) -> Iterator[Entry]:
        at, unit, statement = self._at, account.unit, account.tally.statement
        day, valued = self._days[row[at["date"]]], row[at.get("value_date", -1)]
        value = self._days[valued] if valued.strip() else None
        units = self._money.units(row, unit)
        place = (statement.index, statement.account, number, day, value)
        entry = Entry(*place, written(units, unit.currency), unit.currency)
        if "bank_reference" in at:
            entry.bank_reference = reference(identifier(row[at["bank_reference"]]))
        entry.references = references([identifier(row[column]) for column in self._references])
        entry.counterparty = prose(" ".join([row[column] for column in self._parties]))
        entry.remittance = prose(" ".join([row[column] for column in self._descriptions]))
        yield account.tally.add(entry, units)
        fee = self._money.number(row[at["fee"]], unit) if "fee" in at else 0
        if fee and self._takes_fees:
            charged = Entry(*place, written(-abs(fee), unit.currency), unit.currency)
            charged.remittance = "fee"
            yield account.tally.add(charged, -abs(fee))
            units -= abs(fee)
        else:
            account.uncounted_fees += abs(fee)
        stated = row[at.get("balance", -1)].strip()
        balance = self._money.number(stated, unit) if stated.strip("-") else None
        account.balance.add(number, day, units, balance)

    def _without_amount(self, number: int, row: list[str]) -> None:
        """A note is passed over. A row with a date must have an amount, or at least a balance."""
        dated = row[self._at["date"]]
        if not (_DATED.match(dated) or _DATED.match(row[0]) or dated.strip().isdecimal()):
            return
        stated = row[self._at.get("balance", -1)]
        if not stated.strip():
            raise Unreadable("it has a date and no amount")
        account = self._account(number, row, stated)
        account.tally.note(
            f"row {number}: it has a date and no amount, so only its balance is read"
        )
        account.balance.add(number, self._days[dated], 0, self._money.number(stated, account.unit))

    def _state_balance(self, number: int, row: list[str], label: str, amount: str) -> None:
        stated = row[self._at.get("balance", -1)].strip()
        if not (stated or amount):
            return
        account = self._account(number, row, stated or amount, or_last=True)
        money, statement, dated = self._money, account.tally.statement, row[self._at["date"]]
        units = money.number(stated, account.unit) if stated else money.stated(row, account.unit)
        account.balance.state(label, number, units)
        if _DATED.match(dated):
            day = self._days[dated]
            if label == "opening":
                statement.first_day = min(statement.first_day or date.max, day)
            else:
                statement.last_day = max(statement.last_day or date.min, day)

    def _account(self, number: int, row: list[str], amount: str, or_last: bool = False) -> _Account:
        at, layout = self._at, self._layout
        name = identifier(row[at.get("account", -1)])[:140] or layout.account
        code = row[at.get("currency", -1)].strip().upper()
        if self._last and or_last and not (name and code):
            known = self._last.tally.statement
            name, code = name or known.account, code or self._last.unit.currency
        if name is None and "account" in at and len(self._accounts) == 1 and self._last:
            name = self._last.tally.statement.account
        code = code or layout.currency or currency_in(amount) or self._fallback or ""
        self._last = self._accounts.get((name, code)) or self._open(number, name, code)
        return self._last

    def _open(self, number: int, name: str | None, code: str) -> _Account:
        if not code:
            raise Unreadable('no currency is named; put it in a profile, as "currency": "EUR"')
        if not _CURRENCY.fullmatch(code):
            if not (spelled := currency_in(normalize("NFKC", code))):
                raise Unreadable(f"{quoted(code)} is not the code of a currency, such as EUR")
            return self._accounts.get((name, spelled)) or self._open(number, name, spelled)
        if self._layout.currency not in (None, code):
            raise Unreadable(
                f"the row is in {code} and the file's headings say {self._layout.currency}; if "
                'the headings are right, give a profile {"columns": {"currency": null}}'
            )
        if len(self._accounts) == MOST_STATEMENTS:
            cause = f"the file has more than {MOST_STATEMENTS:,} accounts and currencies"
            raise Problem("too_large", f"row {number}: {cause}")
        statement = Statement(len(self._accounts), "csv", number, account=name, currency=code)
        account = _Account(Tally(statement), Unit(code, DECIMALS.get(code, MAX_DECIMALS)))
        self._accounts[name, code] = account
        return account

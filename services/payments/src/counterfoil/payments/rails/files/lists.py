"""CSV payment lists. They give the same transfers as a pain.001."""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from functools import partial
from operator import itemgetter
from pathlib import Path

from counterfoil.common.chart import currency_of, is_account_code
from counterfoil.common.errors import Problem
from counterfoil.common.money import decimals_of, format_amount
from counterfoil.common.tabular.amounts import Amounts, Unit
from counterfoil.common.tabular.cells import (
    BrokenFile,
    Unreadable,
    quoted,
    says_total,
    squeezed,
    too_wide,
)
from counterfoil.common.tabular.columns import (
    cells_at,
    first_header,
    positions,
    refuse_unread_dates,
)
from counterfoil.common.tabular.dates import Dates
from counterfoil.common.tabular.delimited import find_table, lines_of
from counterfoil.payments.iso20022.amounts import Total, plain
from counterfoil.payments.iso20022.pain001 import Debtor, Defects, Transfer, given
from counterfoil.payments.rails.files.model import MAX_LINES

# In the order that `_transfer` takes them.
_HEADINGS = {
    "source": "source, source account, from, from account, debit, debit account, debtor account, "
    "debtor iban, payer account",
    "destination": "destination, destination account, to, to account, credit, credit account, "
    "creditor account, creditor iban, payee account, payee iban, beneficiary account, "
    "beneficiary iban, iban, account, account number",
    "amount": "amount",
    "currency": "currency, ccy",
    "name": "name, creditor, creditor name, payee, payee name, beneficiary, beneficiary name",
    "bank": "bic, swift, swift code, creditor bic, sort code",
    "remittance": "remittance, remittance information, reference, description, memo",
    "date": "date, execution date, requested execution date, payment date, pay date",
    "end_to_end_id": "end to end id, id",
    "debtor_name": "debtor name, payer name",
    "message_id": "message id, msg id",
}
_ROLES = {squeezed(name): role for role, names in _HEADINGS.items() for name in names.split(",")}
_AMOUNT_IN = re.compile(r"amount(?:\(([a-z]{3})\)|in([a-z]{3}))")
_ABOUT_A_BANK = re.compile(r"ban[kcq]|bic$|^bic|swift|sortcode|routing|clearing|blz|bsb|ifsc")
_EXPECTED = (
    "it is neither XML nor a payment list, "
    "whose header row has columns named source, destination and amount"
)
_CHARSET = "Content-Type: text/csv; charset=cp1252, or the SFTP sender's encoding setting"
_AS_A_NUMBER = re.compile(r"[0-9.,]+[eE]\+[0-9]+|[0-9]+[.,]0+|[0-9]{1,3}(?:[.,][0-9]{3})+")
_COUNTS = {"count", "paymentcount", "numberofpayments", "numberoftransactions", "nboftxs"}
_WHOLE_NUMBER = re.compile(r"[0-9]{1,9}")
_MOST_ROWS, _MOST_DEFECTS = 2 * MAX_LINES, 10_000


class PaymentList:
    """Its attributes are complete once `transfers` has ended."""

    format = "csv"

    def __init__(self, path: Path, encoding: str, decimals: Mapping[str, int]) -> None:
        self.message_id: str | None = None
        self.count = 0
        self.defects = Defects()
        # Whether a total that matches follows the last payment.
        self._totalled = False
        # Whether a row that is labelled as a total or a count follows the last payment.
        self.ends_with_total = False
        # Whether its only defect is to have fewer payments than its count says.
        self.is_short = False
        # The row that gives the number of payments, and that number.
        self._stated_count: tuple[int, int] | None = None
        lines = partial(lines_of, path, encoding, _CHARSET)
        header = partial(first_header, is_header=_is_header)
        self._table = table = find_table(lines, header, _role_of, _EXPECTED)
        self._at = positions(table.header, map(_role_of, table.header))
        unread = {at: name for at, name in enumerate(table.header) if at not in self._at.values()}
        if "date" not in self._at:
            refuse_unread_dates(table.rows(), unread, "pay at once")
        self._about_banks = [
            at for at, name in unread.items() if _ABOUT_A_BANK.search(squeezed(name[:200]))
        ]
        # Each row gets a blank cell at its end, which stands for the columns that are absent.
        self._pick = itemgetter(*(self._at.get(role, -1) for role in _HEADINGS))
        named = _AMOUNT_IN.fullmatch(squeezed(table.header[self._at["amount"]]))
        self._named_currency = (named[1] or named[2]).upper() if named else ""
        self._decimals = decimals
        self._money: Unit | None = None
        self._total = Total()
        advice = "write it with no thousands separator, and with other than three decimals"
        self._amounts = Amounts(None, partial(self._column, "amount"), None, advice)
        self._dates = Dates(None, partial(self._column, "date"), "write it like 2030-01-31")

    @property
    def proves_whole(self) -> bool:
        counted = self._stated_count is not None and self._stated_count[1] == self.count
        return self._totalled or counted

    def transfers(self) -> Iterator[Transfer]:
        """Those with no defect. It raises `BrokenFile` if the text cannot be read to its end."""
        width = len(self._table.header)
        for number, row in self._table.rows():
            if number > _MOST_ROWS or self.defects.count >= _MOST_DEFECTS:
                raise BrokenFile(number, "there are too many rows or problems to read on")
            if not "".join(row).strip() or row == self._table.header:
                continue
            try:
                if len(row) > width:
                    raise Unreadable(too_wide(row, width))
                row += [""] * (width + 1 - len(row))
                cells = [cell.strip() for cell in self._pick(row)]
                if not (self._is_count(number, row) or self._is_total(number, row, *cells[:3])):
                    self._totalled = self.ends_with_total = False
                    self.count += 1
                    yield self._transfer(number, row, cells)
            except BrokenFile:
                raise
            except (Unreadable, Problem) as cause:
                self.defects.add("FF01", f"row {number}: {cause}")
        if self._stated_count and self._stated_count[1] != self.count:
            number, stated = self._stated_count
            self.is_short = stated > self.count and not self.defects.count
            wrong = f"the count is {stated}, but the payments number {self.count}"
            self.defects.add("AM19", f"row {number}: {wrong}")
        if not self.count and not self.defects.count:
            self.defects.add("FF01", "there are no payments under the header")

    def _transfer(self, number: int, row: list[str], cells: list[str]) -> Transfer:
        source, to, amount, currency, name, bank, remittance, day, id, debtor, message_id = cells
        self._note_message_id(given(message_id))
        source, to = _account(source, "source"), _account(to, "destination")
        money = self._money = self._money_of(currency.upper(), source)
        units = self._amounts.units(amount, money)
        if units <= 0:
            raise Unreadable(f"an amount must be more than zero, not {quoted(amount)}")
        amount = format_amount(units, money.decimals)
        self._total.add(amount)
        when = datetime.fromisoformat(self._dates[day]) if day else None
        payer = Debtor(source, debtor, None, when)
        transfer = Transfer(
            number, payer, amount, money.currency, to, name, bank, remittance, given(id)
        )
        transfer.bank_described = any(row[at].strip() for at in self._about_banks)
        return transfer

    def _note_message_id(self, id: str | None) -> None:
        if id and self.message_id not in (None, id):
            raise Unreadable(f"the message id {quoted(id)} is not that of the rows above it")
        self.message_id = self.message_id or id

    def _money_of(self, currency: str, source: str) -> Unit:
        if currency and self._named_currency not in ("", currency):
            raise Unreadable(f"the amounts are in {self._named_currency}, not {quoted(currency)}")
        currency = currency or self._named_currency
        if not currency and not is_account_code(source):
            raise Unreadable("the currency is missing; give it in a column named currency")
        currency = currency or currency_of(source)
        if not currency.isalnum() or len(currency) > 12:
            raise Unreadable(f"{quoted(currency)} is not a currency code such as EUR")
        return Unit(currency, decimals_of(currency, self._decimals))

    def _is_count(self, number: int, row: list[str]) -> bool:
        """A row of only a label and a number, anywhere under the header, counts the payments."""
        filled = [cell for cell in row if cell and not cell.isspace()]
        if len(filled) != 2 or squeezed(filled[0][:200]).rstrip(":") not in _COUNTS:
            return False
        if not _WHOLE_NUMBER.fullmatch(stated := filled[1].strip()):
            raise Unreadable(f"the count {quoted(stated)} is not a whole number")
        if self._stated_count:
            raise Unreadable(f"row {self._stated_count[0]} has already given the count")
        self._stated_count, self.ends_with_total = (number, int(stated)), True
        return True

    def _is_total(self, number: int, row: list[str], source: str, to: str, amount: str) -> bool:
        """A row that names no account is the list's control sum, and is checked as one."""
        if len(to) > 12 or any(cell and not says_total(cell) for cell in (source, to)):
            return False
        others = [cell for cell in row if cell.strip() not in ("", amount)]
        if self._money is None or (others and not any(map(says_total, others))):
            return False
        if amount and not self.defects.count:
            widest = Unit(self._money.currency, 18)
            stated = plain(format_amount(self._amounts.units(amount, widest), widest.decimals))
            if stated != str(self._total):
                cause = f"the total is {quoted(amount)}, but the amounts add up to {self._total}"
                self.defects.add("AM16", f"row {number}: {cause}")
            else:
                self._totalled, self.ends_with_total = True, self.ends_with_total or bool(others)
        return True

    def _column(self, role: str) -> Iterator[str]:
        return cells_at(self._table.rows(), [self._at[role]])


def _role_of(heading: str) -> str | None:
    name = squeezed(heading[:200])
    return "amount" if _AMOUNT_IN.fullmatch(name) else _ROLES.get(name)


def _is_header(row: list[str]) -> bool:
    return {"source", "destination", "amount"} <= set(map(_role_of, row))


def _account(cell: str, role: str) -> str:
    """A spreadsheet keeps a number as text behind an apostrophe, or in `="..."`."""
    account = cell.strip("='\"")
    if not account:
        raise Unreadable(f"the {role} is missing")
    if _AS_A_NUMBER.fullmatch(account):
        raise Unreadable(f"a spreadsheet has taken the {role} for a number; store it as text")
    return account

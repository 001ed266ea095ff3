"""Every report is a list of items, each in one currency. Nothing is ever converted."""

from dataclasses import dataclass
from datetime import date
from typing import Generic, TypeVar

from counterfoil.common.money import Amount, Currency, SignedAmount
from counterfoil.common.vocabulary import Basis

Item = TypeVar("Item")

# `accrued` is interest that has been earned and is in no journal yet.


@dataclass(slots=True)
class Report(Generic[Item]):
    """Of the effective dates from `first_day`, or from the beginning, to the end of `last_day`.

    Interest has been accrued through `finished_through`. If `closed`, no journal can change it.
    """

    first_day: date | None
    last_day: date
    finished_through: date | None
    closed: bool
    items: list[Item]


@dataclass(slots=True)
class TrialLine:
    """A heading has both a debit and a credit if some of its accounts are overdrawn."""

    heading: str
    basis: Basis
    debit: Amount
    credit: Amount


@dataclass(slots=True)
class TrialBalance:
    currency: Currency
    lines: list[TrialLine]
    debits: Amount
    credits: Amount
    balanced: bool


@dataclass(slots=True)
class ReportLine:
    """The amount is on the normal side of the heading's type."""

    heading: str
    basis: Basis
    amount: SignedAmount


@dataclass(slots=True)
class ReportSection:
    lines: list[ReportLine]
    total: SignedAmount


@dataclass(slots=True)
class BalanceSheet:
    """Equity includes `earnings to date`: all revenue less all expenses."""

    currency: Currency
    assets: ReportSection
    liabilities: ReportSection
    equity: ReportSection
    balanced: bool


@dataclass(slots=True)
class ProfitAndLoss:
    currency: Currency
    revenue: ReportSection
    expenses: ReportSection
    profit: SignedAmount


@dataclass(slots=True)
class FloatCover:
    """As the read model has it. `accrued_interest` is owed on deposits, beyond `liabilities`.

    `float_overdrawn`, the floats that are below zero, is in `liabilities` and not in `float`.
    Customers' `overdrafts`, and `receivables` in other liability accounts, are in neither.
    """

    currency: Currency
    float: SignedAmount
    liabilities: SignedAmount
    float_surplus: SignedAmount
    float_cover: str | None
    covered: bool
    accrued_interest: SignedAmount
    overdrafts: Amount
    receivables: Amount
    float_overdrawn: Amount


@dataclass(slots=True)
class FxExposure:
    """`position` is what conversions have left the bank long of, or with a minus sign short of.

    `net_assets` is all that the currency's rate bears on, with the net `accrued_interest`.
    """

    currency: Currency
    position: SignedAmount
    assets: SignedAmount
    liabilities: SignedAmount
    accrued_interest: SignedAmount
    net_assets: SignedAmount


@dataclass(slots=True)
class ReservePosition:
    """`required` is rounded up. `accrued_interest` has been earned, and is not yet in `held`.

    `overdrafts` are the customers' accounts that are below zero, which do not lower `deposits`.
    """

    currency: Currency
    deposits: SignedAmount
    ratio: str
    required: Amount
    held: SignedAmount
    excess: SignedAmount
    met: bool
    accrued_interest: SignedAmount
    overdrafts: Amount


@dataclass(slots=True)
class InterestMargin:
    """What one day earned, posted or not, to six more decimals than the currency has.

    `margin` is `net_interest` / `deposits` * 365, or null without deposits. `restated` is what
    backdated entries added that day to the net interest of earlier days, and is not in it.
    """

    day: date
    currency: Currency
    loan_interest: str
    reserve_interest: str
    deposit_interest: str
    net_interest: str
    restated: str
    deposits: SignedAmount
    margin: str | None
    margin_exactly: str | None


@dataclass(frozen=True, slots=True)
class Total:
    """In minor units. `net` is debits less credits, of all the heading's accounts.

    `overdrawn` is the sum of the balances among them that are on the wrong side.
    """

    heading: str
    basis: Basis
    net: int
    overdrawn: int = 0


@dataclass(slots=True)
class CurrencyBooks:
    currency: str
    decimals: int
    totals: list[Total]
    # How many first parts of a code the headings keep.
    depth: int

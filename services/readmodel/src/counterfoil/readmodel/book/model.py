from dataclasses import dataclass
from datetime import datetime

from counterfoil.common.chart import AccountCode
from counterfoil.common.money import Amount, Currency, SignedAmount
from counterfoil.common.telemetry.statuses import RegionLag


@dataclass
class CurrencyTotals:
    """Do we hold what we owe? `float` is the sum of `asset.float.*`, and we owe `liabilities`.

    `float_cover` is their ratio, rounded down to four places, or null when nothing is owed.
    `held` is the part of the liabilities that is on hold. `headroom` is what may still be lent:
    `deposits` less the part that must be kept in reserve, less `loans` and `overdrafts`.
    `fx_position` is positive when the bank is long of the currency.

    Nothing is netted. Customers' `overdrafts`, and `receivables` in other liability accounts, are
    among the assets. `float_overdrawn`, the floats that are below zero, is among the liabilities.
    `deposits`, `overdrafts`, `reserve` and `headroom` leave out credits dated in the future.
    """

    assets: SignedAmount
    liabilities: SignedAmount
    held: SignedAmount
    equity: SignedAmount
    revenue: SignedAmount
    expenses: SignedAmount
    float: SignedAmount
    float_surplus: SignedAmount
    float_cover: str | None
    covered: bool
    deposits: SignedAmount
    loans: SignedAmount
    reserve: SignedAmount
    fx_position: SignedAmount
    required_reserve: SignedAmount
    headroom: SignedAmount
    overdrafts: Amount
    receivables: Amount
    float_overdrawn: Amount


@dataclass
class Headroom:
    """`headroom` is deposits x (1 - reserve_ratio) - loans - overdrafts, rounded down.

    With several regions these are this region's, and `headroom` is less any other's shortfall.
    """

    currency: Currency
    deposits: SignedAmount
    loans: SignedAmount
    overdrafts: Amount
    reserve: SignedAmount
    reserve_ratio: str
    required_reserve: SignedAmount
    headroom: SignedAmount
    settled: bool
    as_of: datetime | None
    lag_ms: int | None


@dataclass
class Book:
    """`settled` is false while some account's changes have a gap, and after a restore.

    `regions` is empty in a bank that has only one. `as_of` is the earliest of those counted.
    """

    customers: int
    accounts: int
    journals: int
    payments: dict[str, int]
    currencies: dict[str, CurrencyTotals]
    settled: bool
    as_of: datetime | None
    lag_ms: int | None
    regions: list[RegionLag]


@dataclass
class AccountBalance:
    code: AccountCode
    posted: SignedAmount
    held: SignedAmount
    available: SignedAmount
    version: int
    settled: bool
    as_of: datetime | None
    lag_ms: int | None

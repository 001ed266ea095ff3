"""The read model's figures, which may be a little late."""

from datetime import datetime

from msgspec import Struct

from counterfoil.common.telemetry.statuses import RegionLag as RegionLag


class _Derived(Struct):
    """All that was committed before `as_of` is counted."""

    as_of: datetime | None
    lag_ms: int | None


class CurrencyTotals(Struct):
    assets: str
    liabilities: str
    equity: str
    revenue: str
    expenses: str
    held: str
    float: str
    float_surplus: str
    float_cover: str | None
    covered: bool
    deposits: str
    loans: str
    reserve: str
    fx_position: str
    required_reserve: str
    headroom: str
    overdrafts: str
    receivables: str
    float_overdrawn: str


class Headroom(_Derived):
    """What may still be lent. Loans approved since `as_of` may not be in it."""

    currency: str
    deposits: str
    loans: str
    overdrafts: str
    reserve: str
    reserve_ratio: str
    required_reserve: str
    headroom: str
    settled: bool


class Book(_Derived):
    customers: int
    accounts: int
    journals: int
    payments: dict[str, int]
    currencies: dict[str, CurrencyTotals]
    settled: bool
    regions: tuple[RegionLag, ...] = ()


class AccountBalance(_Derived):
    code: str
    posted: str
    held: str
    available: str
    version: int
    settled: bool


class Interval(Struct):
    start: datetime
    journals: int


class Activity(_Derived):
    interval_seconds: int
    intervals: list[Interval]

"""The business day, products and interest. A rate is a fraction: "0.015" is 1.5% a year."""

from datetime import date, datetime

from msgspec import Struct

from counterfoil.common.vocabulary import Cycle, DayCount, ProductKind


class Calendar(Struct):
    """The last day whose run is complete, the last that refuses journals, and the business day."""

    finished_through: date | None
    closed_through: date | None
    date: date


class ProductRate(Struct):
    id: str
    starts: date
    annual_rate: str
    actor: str
    set_at: datetime


class Product(Struct):
    """`annual_rate` is the business day's. `rates` has every one, in the order that they start."""

    id: str
    code: str
    kind: ProductKind
    cycle: Cycle
    day_count: DayCount
    annual_rate: str
    rates: list[ProductRate]


class Accrual(Struct):
    """`accrued` is not yet posted. `accrued_exactly` is the same, as a `Fraction` reads it."""

    account: str
    currency: str
    product: str
    since: date
    through: date
    posted: str
    accrued: str
    accrued_exactly: str

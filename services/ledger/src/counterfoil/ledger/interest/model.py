from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated

from pydantic import Field, StringConstraints

from counterfoil.common.chart import AccountCode
from counterfoil.common.fields import Day, Label, MustBe, Strict
from counterfoil.common.ids import Id
from counterfoil.common.money import Currency, SignedAmount
from counterfoil.common.vocabulary import Cycle, DayCount, ProductKind

AnnualRate = Annotated[
    str,
    StringConstraints(pattern=r"^[0-9](\.[0-9]{1,12})?$"),
    MustBe('a decimal string under 10 with at most 12 decimals, such as "0.015" for 1.5%'),
]


class ProductRequest(Strict):
    id: Id | None = None
    code: Label
    kind: ProductKind
    annual_rate: AnnualRate
    cycle: Cycle = Field(description="How often interest is posted. It accrues daily.")
    day_count: DayCount = "actual/365"


class ProductRateRequest(Strict):
    id: Id | None = None
    annual_rate: AnnualRate
    starts: Day | None = Field(default=None, description="The business day, if left out.")


class EnrolRequest(Strict):
    product: Label


@dataclass(slots=True)
class ProductRate:
    id: Id
    starts: date
    annual_rate: str
    actor: str
    set_at: datetime


@dataclass(slots=True)
class Product:
    """`annual_rate` is the business day's. `rates` has every one, in the order that they start."""

    id: Id
    code: str
    kind: ProductKind
    cycle: Cycle
    day_count: DayCount
    annual_rate: str
    rates: list[ProductRate]


@dataclass(slots=True)
class Accrual:
    """Interest from `since` to `through`. `accrued` is what is not yet posted, cut to whole minor
    units, and `accrued_exactly` the same as a fraction of major units."""

    account: AccountCode
    currency: Currency
    product: str
    since: date
    through: date
    posted: SignedAmount
    accrued: SignedAmount
    accrued_exactly: str


@dataclass(slots=True)
class Due:
    number: int
    account: AccountCode
    product: str
    day: date
    kind: str
    # Minor units that raise the account's balance, or with a minus sign lower it.
    amount: int

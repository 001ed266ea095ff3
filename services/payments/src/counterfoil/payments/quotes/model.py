from dataclasses import dataclass
from datetime import datetime
from typing import Annotated

from pydantic import Field, StringConstraints

from counterfoil.common.chart import AccountCode
from counterfoil.common.fields import Label, Moment, MustBe, Strict
from counterfoil.common.ids import Id
from counterfoil.common.messages.payments import Price
from counterfoil.common.money import Amount, Currency
from counterfoil.common.vocabulary import QuoteStatus
from counterfoil.payments.payments.requests import Outsider

Percent = Annotated[
    str,
    StringConstraints(pattern=r"^(0|[1-9][0-9]?)(\.[0-9]{1,6})?$"),
    MustBe('a decimal string under 100 with at most 6 decimals, such as "1.5"'),
]
Ratio = Annotated[
    str,
    StringConstraints(pattern=r"^(0|[1-9][0-9]{0,17})(\.[0-9]{1,18})?$"),
    MustBe('a decimal string such as "139.80", of at most 18 digits and 18 decimals'),
]


class FeeRequest(Strict):
    account: AccountCode = Field(description="A revenue account in the source currency.")
    fixed: Amount = "0"
    percent: Percent = Field(default="0", description="Of the payment's or quote's amount.")


class CorridorRequest(Strict):
    """It replaces any earlier corridor with the same currencies and rail."""

    id: Id | None = None
    source_currency: Currency
    destination_currency: Currency
    rail: Label | None = Field(default=None, description="Within the bank, if left out.")
    fees: list[FeeRequest] = Field(default_factory=list, max_length=10)
    quote_seconds: Annotated[int, Field(ge=1, le=7 * 86_400)] = 300
    enabled: bool = True


class RateRequest(Strict):
    """It replaces any earlier rate in this direction. The other direction has its own."""

    id: Id | None = None
    source_currency: Currency
    destination_currency: Currency
    rate: Ratio = Field(description="What one of the source currency buys, before the spread.")
    spread_percent: Percent = "0"
    valid_until: Moment
    confirm: bool = Field(default=False, description="That a large move is meant.")


class QuoteRequest(Strict):
    """Give `destination`, or `payee` and perhaps `currency`."""

    id: Id | None = None
    source: AccountCode
    amount: Amount = Field(description="What the source pays, fees included.")
    destination: AccountCode | None = None
    payee: Outsider | None = None
    currency: Currency | None = Field(default=None, description="The source's, if left out.")


@dataclass(slots=True)
class FeeRule:
    account: AccountCode
    fixed: Amount
    percent: str


@dataclass(slots=True)
class Corridor:
    id: Id
    source_currency: Currency
    destination_currency: Currency
    rail: str | None
    fees: list[FeeRule]
    quote_seconds: int
    enabled: bool
    actor: str
    created_at: datetime


@dataclass(slots=True)
class Rate:
    """`offered` is `rate` less the spread, exactly."""

    id: Id
    source_currency: Currency
    destination_currency: Currency
    rate: str
    spread_percent: str
    offered: str
    valid_until: datetime
    actor: str
    created_at: datetime


@dataclass(slots=True)
class Quote:
    """It is `pending` until the ledger holds the funds. `payment` is the one that used it."""

    id: Id
    status: QuoteStatus
    code: str | None
    detail: str | None
    source: AccountCode
    destination: AccountCode
    amount: Amount
    currency: Currency
    price: Price
    rail: str | None
    corridor: Id
    rate: Id | None
    hold: Id
    payment: Id | None
    actor: str
    created_at: datetime
    expires_at: datetime

"""What a bank's statement says, whichever format it came in.

An amount is signed decimal text, such as "-12.30": positive is money into the account. It has the
decimals of its ISO 4217 currency, or for any other asset as few as it needs.
"""

from dataclasses import dataclass
from datetime import date
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, field_validator

from counterfoil.common.fields import Strict
from counterfoil.common.money import Currency


@dataclass(slots=True)
class Detail:
    """One payment of a batch, in its entry's currency."""

    amount: str
    references: tuple[str, ...]
    counterparty: str | None = None
    remittance: str | None = None


@dataclass(slots=True)
class Entry:
    """One booked movement. A reversal's sign is that of the money, like any other's."""

    # The `Statement.index` of its statement, and that statement's account.
    statement: int
    account: str | None
    # The line of the file on which it begins, or its row in a CSV.
    line: int
    booked: date
    value: date | None
    amount: str
    currency: str
    # Not always unique, even within a statement.
    bank_reference: str | None = None
    # Any other that could be ours, the most telling first. No NONREF or NOTPROVIDED is among them.
    references: tuple[str, ...] = ()
    counterparty: str | None = None
    remittance: str | None = None
    reversal: bool = False
    # Two or more that add up to `amount`, or none.
    details: tuple[Detail, ...] = ()


@dataclass(slots=True)
class Statement:
    """One account's statement, or one page of it. It follows the last of its entries."""

    # Its place in the file, counting from 0.
    index: int
    format: str
    line: int
    id: str | None = None
    sequence: int | None = None
    page: int | None = None
    account: str | None = None
    currency: str | None = None
    # As the bank states them, or else the dates of the balances, widened to hold every entry.
    first_day: date | None = None
    last_day: date | None = None
    # Booked balances. A CSV's are worked out from its running balance.
    opening: str | None = None
    closing: str | None = None
    entries: int = 0
    # Entries that are not booked, and were left out.
    pending: int = 0
    # Whether the opening balance and the entries give the closing one. None without both.
    adds_up: bool | None = None
    # Each names its place and cause. The entries were read in spite of them.
    problems: tuple[str, ...] = ()


Column = Literal[
    "date",
    "value_date",
    "amount",
    "credit",
    "debit",
    "direction",
    "fee",
    "balance",
    "currency",
    "account",
    "bank_reference",
    "reference",
    "counterparty",
    "description",
    "status",
]
Text = Annotated[str, StringConstraints(min_length=1, max_length=200)]
Words = Annotated[list[Text], Field(max_length=20)]


class Profile(Strict):
    """Settles what a CSV leaves open; `encoding` is for MT940 too. Give only what is asked for."""

    columns: dict[Column, Text | None] = Field(
        default={},
        description="The heading of the column for each role, or null to do without one.",
        examples=[{"date": "Posted", "amount": "Net"}],
    )
    decimal: Literal["point", "comma"] | None = None
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    positive: Literal["credit", "debit"] | None = Field(
        default=None, description="Whether a positive amount is money in (credit) or out (debit)."
    )
    credit_words: Words = Field(default=[], description="Money in, in the direction column.")
    debit_words: Words = Field(default=[], description="Money out, in the direction column.")
    booked_words: Words = Field(
        default=[], description="The statuses of booked rows. Other rows are left out."
    )
    currency: Currency | None = Field(default=None, description="If the file names none.")
    encoding: Text | None = Field(default=None, examples=["cp1250"])

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("must be an encoding such as cp1250") from None
        return name

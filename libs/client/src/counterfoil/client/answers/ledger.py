"""Accounts, their entries and holds, and what became of an id."""

from datetime import date, datetime
from typing import Literal

from msgspec import Struct, field

from counterfoil.common.chart import Direction
from counterfoil.common.messages.ledger import (
    AccountChange,
    HoldChange,
    Journal,
    PostedBatch,
    Refusal,
)
from counterfoil.common.telemetry.statuses import Head
from counterfoil.common.vocabulary import (
    AccountStatus,
)

Seal = Head


class Asset(Struct):
    code: str
    decimals: int


class Account(Struct):
    """`available` is `posted` less `held`, and less any credits that are dated in the future.

    `version` counts the changes to the account.
    """

    code: str
    currency: str
    posted: str
    held: str
    available: str
    version: int
    floor: str | None
    status: AccountStatus
    metadata: dict[str, str]
    region: str
    owner: str | None
    actor: str
    opened_at: datetime


class AccountEntry(Struct):
    """In a statement `balance` runs by effective date; in a list of entries, by version."""

    journal: str
    kind: str
    direction: Direction
    amount: str
    balance: str
    version: int
    effective_date: date
    recorded_at: datetime
    metadata: dict[str, str]


class Statement(Struct):
    """`next` is set on each page but the last. `opening` and `closing` are the whole range's."""

    account: str
    currency: str
    from_date: date | None = field(name="from")
    to_date: date | None = field(name="to")
    opening: str
    closing: str
    version: int
    items: list[AccountEntry]
    next: str | None


class Total(Struct):
    type: str
    currency: str
    accounts: int
    posted: str
    held: str
    available: str


class Totals(Struct):
    totals: list[Total]


class Hold(Struct):
    """`ended_by` is the id of the capture, release or expiry."""

    id: str
    account: str
    amount: str
    status: Literal["held", "captured", "released", "expired"]
    expires_at: datetime | None
    kind: str
    operation_id: str | None
    metadata: dict[str, str]
    owner: str | None
    recorded_at: datetime
    ended_by: str | None


class PaymentsUnderWayList(Struct):
    payments: list[str]


class JointClosing(Struct):
    closings: list[AccountChange]


class Freeze(Struct):
    """`id` is that of the request that placed it, and `actor` is its author."""

    id: str
    account: str
    scope: Literal["debits", "all"]
    reason: str | None
    actor: str
    owner: str | None
    version: int
    recorded_at: datetime


class Batch(Struct):
    id: str
    journals: list[Journal]


class Outcome(Struct):
    id: str
    status: Literal["posted", "refused", "applied"]
    journal: Journal | None
    refusal: Refusal | None
    hold: HoldChange | None
    change: AccountChange | None
    batch: PostedBatch | None


class UsedIds(Struct):
    used: list[str]

"""What the services answer, where that is not also an event in `counterfoil.common.messages`.

Amounts are decimal strings with the currency's decimals, as they are in events. The
modules `days`, `close` and `reconciliation` in this package have the finance team's answers.
"""

from datetime import date, datetime
from typing import Generic, Literal, TypeVar

from msgspec import Struct, field

from counterfoil.client.errors import CounterfoilError, NeedsAttention, error_for
from counterfoil.common.chart import Direction
from counterfoil.common.messages import customers
from counterfoil.common.messages.ledger import (
    AccountChange,
    AccountStatus,
    HoldChange,
    Journal,
    PostedBatch,
    Refusal,
)
from counterfoil.common.messages.payments import PaymentStatus, Price

Item = TypeVar("Item")
LetterStatus = Literal["parked", "replayed", "discarded"]
FileStatus = Literal["paying", "done", "refused"]
DeliveryStatus = Literal["pending", "delivered", "failed"]


class Asset(Struct):
    code: str
    decimals: int


class Account(Struct):
    """`available` is `posted` less `held`. `version` counts the changes to the account."""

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


class Seal(Struct):
    seal: int
    through: int
    records: int
    hash: str
    sealed_at: datetime | None


class Results(Struct, Generic[Item]):
    results: list[Item]


class _Result(Struct, kw_only=True):
    code: str | None = None
    detail: str | None = None

    @property
    def error(self) -> CounterfoilError | None:
        """The exception for this item's code, or None if it has none."""
        if self.code is None:
            return None
        return error_for(self.code, self.detail or "", id=getattr(self, "id", None))


class AccountResult(_Result):
    account: str | None
    status: Literal["open", "refused"]


class JournalResult(_Result):
    id: str | None
    status: Literal["posted", "refused"]


class PaymentResult(_Result):
    """`refused` means that the item was invalid or in conflict, and made no payment."""

    id: str | None
    reference: str | None
    status: PaymentStatus | Literal["refused"]

    @property
    def error(self) -> CounterfoilError | None:
        """The exception for this item's code, or None if it has none."""
        # Its money may have moved, so it must not read as a refusal.
        if self.status == "needs_attention":
            return NeedsAttention(f"{self.code}: {self.detail}", id=self.id)
        return super().error


class Party(Struct):
    name: str | None
    account: str | None
    bank: str | None


class Parties(Struct):
    """Who a payment on a rail is between. After their retention only `references` is left."""

    payer: Party
    payee: Party
    remittance: str | None
    references: dict[str, str]


class TrailLine(Struct):
    """`body` is a rail's message. It is erased after its retention."""

    number: int
    at: datetime
    actor: str
    summary: str
    body: str | None


class FeeRule(Struct):
    account: str
    fixed: str
    percent: str


class Corridor(Struct):
    id: str
    source_currency: str
    destination_currency: str
    rail: str | None
    fees: list[FeeRule]
    quote_seconds: int
    enabled: bool
    actor: str
    created_at: datetime


class Rate(Struct):
    """`offered` is `rate` less the spread, exactly."""

    id: str
    source_currency: str
    destination_currency: str
    rate: str
    spread_percent: str
    offered: str
    valid_until: datetime
    actor: str
    created_at: datetime


class Quote(Struct):
    """It is `pending` until the ledger holds the funds. `payment` is the one that used it."""

    id: str
    status: Literal["pending", "open", "refused", "used", "released", "expired"]
    code: str | None
    detail: str | None
    source: str
    destination: str
    amount: str
    currency: str
    price: Price
    rail: str | None
    corridor: str
    rate: str | None
    hold: str
    payment: str | None
    actor: str
    created_at: datetime
    expires_at: datetime


class Counts(Struct):
    """`pending` includes lines for a later day, and `failed` those that were returned."""

    pending: int
    completed: int
    failed: int
    needs_attention: int


class Defect(Struct):
    """`reason` is one of ISO 20022's status reason codes."""

    reason: str
    detail: str


class File(Struct):
    """`problems` has the first hundred reasons for which it was `refused`."""

    id: str
    status: FileStatus
    sender: str
    door: Literal["upload", "sftp"]
    name: str | None
    format: str
    message_id: str | None
    lines: int
    totals: dict[str, str]
    counts: Counts
    problems: list[Defect]
    problem_count: int
    received_at: datetime
    ended_at: datetime | None


class FileLine(Struct):
    """`payment` is None until it has begun. A payout has `account`, and no `destination`."""

    line: int
    payment: str | None
    reference: str | None
    status: PaymentStatus
    code: str | None
    detail: str | None
    reason: str | None
    source: str
    destination: str | None
    amount: str
    currency: str
    execute_at: datetime | None
    payment_information_id: str | None
    instruction_id: str | None
    end_to_end_id: str | None
    name: str | None
    account: str | None
    remittance: str | None


class Customer(Struct):
    id: str
    reference: str
    name: str
    email: str | None
    region: str
    created_at: datetime
    version: int
    erased_at: datetime | None = None


class Holder(Struct):
    """Whose an account or a loan is. A loan has no sort code, number or IBAN."""

    account: str
    customer: Customer
    sort_code: str | None
    account_number: str | None
    iban: str | None


class Holders(Struct):
    holders: list[Holder]


class CustomerAccount(Struct):
    """`code` names the account in the ledger. `detail` says why it failed, if it did."""

    id: str
    customer: str
    code: str
    currency: str
    sort_code: str
    account_number: str
    status: customers.AccountStatus
    detail: str | None
    actor: str
    created_at: datetime
    product: str | None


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


class Headroom(_Derived):
    """What may still be lent. Loans approved since `as_of` may not be in it."""

    currency: str
    deposits: str
    loans: str
    reserve: str
    reserve_ratio: str
    required_reserve: str
    headroom: str
    settled: bool


class RegionLag(_Derived):
    region: str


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


class DeadLetter(Struct):
    id: str
    consumer: str
    topic: str
    partition: int | None
    offset: int | None
    preview: str
    cause: str
    status: LetterStatus
    parked_at: datetime
    closed_by: str | None
    closed_at: datetime | None


class Replayed(Struct):
    id: str
    events: int


class Rebuild(Struct):
    """`awaiting` names the services whose replay has not been seen to end."""

    id: str
    status: Literal["building", "done", "abandoned"]
    awaiting: list[str]


class UsedIds(Struct):
    used: list[str]


class Endpoint(Struct):
    """`secret` is set only in the answer to `create` or `rotate`."""

    id: str
    url: str
    types: list[str] | None
    description: str | None
    status: Literal["enabled", "disabled"]
    actor: str
    created_at: datetime
    changed_by: str | None
    changed_at: datetime | None
    resting_until: datetime | None
    secret: str | None


class Attempt(Struct):
    """`status` is the receiver's answer, and `error` says why there was none."""

    at: datetime
    duration_ms: int
    status: int | None
    error: str | None


class Delivery(Struct):
    """One event for one endpoint. `id` is its `webhook-id`, and `body` is what is sent."""

    id: str
    endpoint: str
    type: str
    subject: str
    status: DeliveryStatus
    created_at: datetime
    due_at: datetime | None
    attempts: list[Attempt]
    body: str


class Resumed(Struct):
    """How many payments, or deliveries, were set going again."""

    replayed: int

"""A payment's parties and trail, quotes and their terms, and payment files."""

from datetime import datetime

from msgspec import Struct

from counterfoil.common.messages.payments import Price
from counterfoil.common.vocabulary import Door, FileStatus, PaymentStatus, QuoteStatus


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
    status: QuoteStatus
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
    door: Door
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


class Resumed(Struct):
    """How many payments, or deliveries, were set going again."""

    replayed: int
